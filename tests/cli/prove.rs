//! One verdict from IR to finished code.

use crate::*;

const MAD24: &str = include_str!("../../examples/mad24.ll");
const ALARMS: [&str; 3] = ["refuted", "invalid", "crashed"];

fn is_accepted(record: &Value) -> bool {
    record["verdict"] == "proved" || record["verdict"] == "bounded"
}

fn records(run: &Run) -> Vec<Value> {
    run.objects().into_iter().filter(|object| object["verdict"].is_string()).collect()
}

#[test]
fn a_variable_that_a_kernel_shares_with_its_callee_raises_no_alarm_at_any_step() {
    const IR: &str = "@v = internal addrspace(3) global i32 poison\n\
                      define internal void @g() noinline {\n store i32 1, ptr addrspace(3) @v\n ret void\n}\n\
                      define amdgpu_kernel void @f(ptr addrspace(1) %out) {\n call void @g()\n\
                      %x = load i32, ptr addrspace(3) @v\n store i32 %x, ptr addrspace(1) %out\n ret void\n}\n";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let run = Folder::with(&[("f.ll", IR)]).run(&["prove", "f.ll", "--mcpu", "gfx900", "--json"]);
    assert!(run.verdicts().len() == 2 && run.verdicts().iter().all(|verdict| !ALARMS.contains(&&**verdict)), "{run:?}");
}

#[test]
fn a_call_without_optimization_raises_no_alarm_at_any_step() {
    const IR: &str = "declare void @g()\ndefine void @f() {\n call void @g()\n ret void\n}";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let run = Folder::with(&[("f.ll", IR)]).run(&["blame", "f.ll", "--mcpu", "gfx900", "--json", "--", "-O0"]);
    let verdicts = run.verdicts();
    assert!(!verdicts.is_empty() && verdicts.iter().all(|verdict| !ALARMS.contains(&&**verdict)), "{run:?}");
}

#[test]
fn a_refutation_names_the_step_and_is_confirmed_by_the_folder() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let source = "; RUN: llc -mtriple=amdgcn -mcpu=gfx1030 -O1 < %s\n\
                  define <2 x i32> @f(<2 x i32> %a, <2 x i32> %b) {\n  %c = sub <2 x i32> %a, %b\n  ret <2 x i32> %c\n}\n";
    let folder = Folder::with(&[("f.ll", source), ("mad24.ll", MAD24)]);
    let wrong = folder.build("wrong", "s/V_SUB_U32_e32/V_ADD_U32_e32/");
    let found = records(&folder.run(&["prove", "f.ll", "--llc", &wrong, "--no-steps", "--json"]));
    assert!(found[0]["mcpu"] == "gfx1030" && found[0]["confirmed_by_folder"] == true, "{found:?}");
    if llc().release() == 22 {
        let found = records(&folder.run(&["prove", "mad24.ll", "--mcpu", "gfx900", "--json"]));
        assert!(is_accepted(&found[0]), "{found:?}");
        assert_eq!([&found[1]["pass"], &found[1]["stage"]], ["amdgpu-isel", "selection"]);
    }
}

#[test]
fn without_a_verdict_the_open_steps_are_listed() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let source = "define i32 @f(i32 %a, i32 %b) {\n  %c = udiv i32 %a, %b\n  ret i32 %c\n}\n";
    let run = Folder::with(&[("f.ll", source)]).run(&["prove", "f.ll", "--mcpu", "gfx900", "--json"]);
    let record = &records(&run)[0];
    assert!(run.status == 3 && record["tested"].is_u64() && record["open"][0]["stage"] == "ir", "{run:?}");
}

#[test]
fn a_crash_costs_only_the_functions_that_are_tied_to_it() {
    const IR: &str = "\
define i32 @first(i32 %x) {\n  ret i32 %x\n}
define i32 @bad(i32 %x) {\n  %y = call i32 @llvm.amdgcn.sdot4(i32 %x, i32 %x, i32 %x, i1 false)\n  ret i32 %y\n}
define i32 @caller(i32 %x) {\n  %y = call i32 @bad(i32 %x)\n  ret i32 %y\n}
define i32 @bad2(i32 %x) {\n  %y = call i32 @llvm.amdgcn.udot4(i32 %x, i32 %x, i32 %x, i1 false)\n  ret i32 %y\n}
define i32 @last(i32 %x) {\n  ret i32 0\n}
";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let run = Folder::with(&[("f.ll", IR)]).run(&["prove", "f.ll", "--mcpu", "gfx900", "--json"]);
    assert_eq!(run.verdicts(), ["proved", "crashed", "unsupported", "crashed", "proved"], "{run:?}");
}
