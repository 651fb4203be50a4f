use serde_json::json;
use waveproof::mir::{Function, Module};

use crate::*;

const SATURATE: &str = "\
declare i32 @llvm.uadd.sat.i32(i32, i32)
define i32 @f(i32 %x) {
  %r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 1000)
  ret i32 %r
}
";

#[test]
fn the_pass_that_drops_a_clamp_is_named() {
    let run = Folder::with(&[("f.ll", SATURATE)]).run(&["blame", "f.ll", "--mcpu", "gfx803", "--json"]);
    assert!(run.verdicts().iter().any(|verdict| verdict == "proved"), "{run:?}");
    if llc().release() == 22 {
        assert_eq!(run.summary()["blamed"], json!([{ "function": "f", "pass": "si-fold-operands", "instance": 0 }]));
        assert_eq!(run.status, 1);
    }
}

#[test]
fn a_right_compile_blames_nothing() {
    let run = Folder::with(&[("f.ll", SATURATE)]).run(&["blame", "f.ll", "--mcpu", "gfx900", "--json"]);
    assert_eq!((&run.summary()["blamed"], &run.summary()["findings"]), (&json!([]), &json!(0)), "{run:?}");
}

#[test]
fn a_block_called_body_is_not_mir() {
    let ir = SATURATE.replace("  ret i32", "  br label %body\nbody:\n  ret i32");
    let run = Folder::with(&[("f.ll", &ir)]).run(&["blame", "f.ll", "--mcpu", "gfx900", "--json"]);
    assert!(run.verdicts().iter().any(|verdict| verdict == "proved"), "{run:?}");
}

#[test]
fn a_function_has_the_same_steps_alone_as_among_all() {
    let body = |name: &str| format!("define i32 @\"{name}\"(i32 %x) {{\n  %r = mul i32 %x, 9\n  ret i32 %r\n}}\n");
    let folder = Folder::with(&[("f.ll", &["a", "a,b", "c d"].map(body).concat())]);
    let steps = |more: &[&str], name: &str| {
        let run = folder.run(&[&["blame", "f.ll", "--mcpu", "gfx900", "--json"], more].concat());
        Vec::from_iter(run.objects().into_iter().filter(|step| step["function"] == name))
    };
    for name in ["a", "a,b", "c d"] {
        let all = steps(&[], name);
        assert!(all.len() > 3 && all == steps(&["--function", name], name), "{name}: {all:?}");
    }
}

#[test]
fn bad_ir_is_an_error() {
    let folder = Folder::with(&[("f.ll", &SATURATE.replace("ret i32", "ret i64")), ("f.mir", &function("f", SUB))]);
    folder.run(&["blame", "f.ll", "--mcpu", "gfx900"]).assert_error("f.ll:4:");
    folder.run(&["blame", "f.mir", "--mcpu", "gfx900"]).assert_error("this is MIR");
}

#[test]
fn it_is_named_in_a_kernel_too() {
    let kernel = "\
declare i32 @llvm.uadd.sat.i32(i32, i32)
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %x = load i32, ptr addrspace(1) %q
  %r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 1000)
  store i32 %r, ptr addrspace(1) %q
  ret void
}
";
    if llc().release() == 22 {
        let run = Folder::with(&[("k.ll", kernel)]).run(&["blame", "k.ll", "--mcpu", "gfx803", "--json"]);
        assert_eq!(run.summary()["blamed"][0]["pass"], "si-fold-operands", "{run:?}");
    }
}

/// Has a divergent branch, whole-wave code, a stack object and a call, and so a header that changes on the way.
const BUSY: &str = "\
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
declare void @outside(ptr addrspace(5))
define i32 @busy(i32 %x, i1 %c) {
  %slot = alloca i32, addrspace(5)
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 0)
  %sum = add i32 %all, 1
  %wide = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  br i1 %c, label %then, label %end
then:
  call void @outside(ptr addrspace(5) %slot)
  br label %end
end:
  ret i32 %wide
}
";

/// The records of `blame --save`, with next to no time for proofs.
fn saved_steps(folder: &Folder, more: &[&str]) -> Vec<Value> {
    let args = ["blame", "f.ll", "--mcpu", "gfx900", "--json", "--save", "steps", "--resource-limit", "1"];
    let run = folder.run(&[&args, more].concat());
    let steps: Vec<_> = run.objects().into_iter().filter(|object| object["stage"] == "machine").collect();
    assert!(!steps.is_empty() && steps.iter().all(|step| step["before_file"].is_string()), "{run:?}");
    steps
}

fn saved(folder: &Folder, step: &Value, side: &str) -> Function {
    Module::read(&folder.path(step[side].as_str().unwrap())).unwrap().functions.remove(0)
}

fn code(function: &Function) -> Vec<String> {
    function.instrs().map(|instr| function.display_instr(instr).to_string()).collect()
}

#[test]
fn each_step_starts_from_what_llc_prints_there() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let folder = Folder::with(&[("f.ll", BUSY)]);
    let steps = saved_steps(&folder, &[]);
    for pair in steps.windows(2) {
        assert_eq!(code(&saved(&folder, &pair[0], "after_file")), code(&saved(&folder, &pair[1], "before_file")));
    }
    let passes =
        ["si-lower-control-flow", "si-wqm", "si-lower-sgpr-spills", "si-pre-allocate-wwm-regs", "postrapseudos"];
    let places = passes.map(|pass| steps.iter().position(|step| step["pass"] == pass).expect(pass));
    assert!(places.is_sorted());
    for (pass, at) in passes.into_iter().zip(places) {
        let stop = format!("-stop-before={pass}");
        let args = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-simplify-mir", &stop, "-o", "-"];
        let printed = Run::of(Command::new(llc().path()).args(args).arg(folder.path("f.ll"))).stdout;
        let real = Module::parse(&printed, pass).unwrap().functions.remove(0);
        let ours = saved(&folder, &steps[at], "before_file");
        let reserved = |function: &Function| function.info.clone().map(|info| (info.wwm_reserved, info.stack_pointer));
        assert_eq!((code(&ours), reserved(&ours), ours.stack), (code(&real), reserved(&real), real.stack), "{pass}");
    }
}

#[test]
fn the_new_pass_manager_is_followed() {
    if !llc().skips_test_that_needs(22) {
        let steps = saved_steps(&Folder::with(&[("f.ll", BUSY)]), &["--pass", "si-wqm", "--", "-enable-new-pm"]);
        assert_eq!((steps.len(), &steps[0]["pass"], &steps[0]["stage"]), (1, &json!("si-wqm"), &json!("machine")));
    }
}

#[test]
fn a_call_has_the_mask_of_the_whole_compile() {
    let module = "\
define void @leaf() noinline { ret void }
define amdgpu_kernel void @k() {
  call void @leaf()
  ret void
}
";
    let folder = Folder::with(&[("f.ll", module)]);
    let steps = saved_steps(&folder, &["--function", "k", "--pass", "prologepilog"]);
    assert!(code(&saved(&folder, &steps[0], "before_file")).concat().contains("CustomRegMask("));
}

#[test]
fn a_saved_step_gets_the_same_verdict_from_check() {
    let folder = Folder::with(&[("f.ll", SATURATE)]);
    let run = folder.run(&["blame", "f.ll", "--mcpu", "gfx803", "--pass", "si-fold-operands", "--save", "s", "--json"]);
    let step = &run.objects()[0];
    let [before, after] = ["before_file", "after_file"].map(|side| step[side].as_str().unwrap());
    assert_eq!(folder.run(&["check", before, after, "--mcpu", "gfx803", "--json"]).verdicts(), run.verdicts()[..1]);
}

#[test]
fn functions_and_pass_runs_are_counted_apart() {
    let folder = Folder::with(&[("f.ll", &format!("{SATURATE}define void @g() {{ ret void }}\n"))]);
    let blame = |more: &[&str]| folder.run(&[&["blame", "f.ll", "--mcpu", "gfx900", "--json"], more].concat());
    let run = blame(&["--pass", "virtregrewriter"]);
    assert_eq!(run.verdicts(), ["proved", "proved", "unchanged"]);
    assert_eq!((&run.summary()["functions"], &run.summary()["pass_runs"]), (&json!(2), &json!(2)));
    blame(&["--function", "h"]).assert_error("no function `h`");
    blame(&["--pass", "si-fold"]).assert_error("no pass `si-fold`");
}

#[test]
fn nothing_is_accepted_unchecked() {
    let own_cpu = SATURATE.replace("%x) {", "%x) \"target-cpu\"=\"gfx1400\" {");
    let folder = Folder::with(&[("f.ll", SATURATE), ("own.ll", &own_cpu)]);
    let with_mir = |edit| {
        let args = ["blame", "f.ll", "--mcpu", "gfx900", "--json", "--llc", MOCK_LLC];
        Run::of(folder.command(&args).env("MISCOMPILE", edit))
    };
    for edit in ["d", "s/1000/1001/"] {
        let run = with_mir(edit);
        assert_eq!((run.status, run.verdicts()), (3, vec!["unsupported".to_owned()]), "{run:?}");
    }
    let silenced = ["blame", "f.ll", "--mcpu", "gfx900", "--", "-stop-before=amdgpu-isel"];
    folder.run(&silenced).assert_error("no machine code was dumped");
    assert_ne!(folder.run(&["blame", "own.ll", "--mcpu", "gfx900"]).status, 0);
}

#[test]
fn what_a_newer_release_adds_costs_only_its_function() {
    let newer = RIGHT.replace("= ", "= later ");
    let (before, after) = (function("f", SUB) + &function("g", SUB), function("f", &newer) + &function("g", RIGHT));
    let folder = Folder::with(&[("a.mir", &before), ("b.mir", &after)]);
    let check = |cpu| folder.run(&["check", "a.mir", "b.mir", "--mcpu", cpu, "--json"]);
    assert_eq!(check("gfx900").verdicts(), ["unsupported", "proved"]);
    assert_eq!(check("gfx1310").objects()[1]["reason"], "the CPU gfx1310 is not modelled");
}
