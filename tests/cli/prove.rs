//! One verdict from IR to finished code.

mod altered;

use waveproof_mir::Source;

use crate::*;

const PAIRS: &str = include_str!("../compiles/pairs.ll");
const FACTS: &str = include_str!("../compiles/facts.ll");
const MAD24: &str = include_str!("../../examples/mad24.ll");
const REFUTED: [&str; 3] = ["variables", "packed_beside_poison", "fused_or_not"];
const ALARMS: [&str; 3] = ["refuted", "invalid", "crashed"];

fn is_accepted(record: &Value) -> bool {
    record["verdict"] == "proved" || record["verdict"] == "bounded"
}

fn records(run: &Run) -> Vec<Value> {
    run.objects().into_iter().filter(|object| object["verdict"].is_string()).collect()
}

/// The finished code for gfx900.
fn code_of(ir: &str, system: &str) -> String {
    code_for(ir, system, "-mcpu=gfx900")
}

fn code_for(ir: &str, system: &str, flags: &str) -> String {
    let (folder, triple) = (Folder::with(&[("f.ll", ir)]), format!("-mtriple=amdgcn-amd-{system}"));
    let flags = [&triple, "-stop-after=stack-frame-layout", "-o", "-"].into_iter().chain(flags.split(' '));
    let output = Command::new(llc().path()).args(flags).arg(folder.path("f.ll")).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn checked(ir: &str, code: &str) -> Vec<Value> {
    records(&Folder::with(&[("f.ll", ir), ("f.mir", code)]).run(&["check", "f.ll", "f.mir", "--json"]))
}

#[test]
fn an_image_load_that_the_ir_does_not_make_is_not_accepted() {
    const IR: &str = "define amdgpu_ps float @f(<8 x i32> inreg %image, float %x) {\n  ret float %x\n}\n";
    const LOAD: &str = "$vgpr1 = IMAGE_LOAD_V1_V1 $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, \
                        1, -1, 0, 0, 0, 0, 0, 0, implicit $exec\n    S_WAITCNT 0\n    SI_RETURN_TO_EPILOG";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let code = code_of(IR, "amdpal");
    assert!(is_accepted(&checked(IR, &code)[0]));
    let found = checked(IR, &code.replace("SI_RETURN_TO_EPILOG", LOAD));
    assert!(found[0]["reason"].as_str().is_some_and(|reason| reason.contains("whether a load is made")), "{found:?}");
}

#[test]
fn a_function_is_accepted_against_its_own_code_and_not_against_its_twin() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let names = Vec::from_iter(Source::defined_in(PAIRS).into_iter().filter(|name| !name.ends_with(".wrong")));
    let exchange = |text: String, name: &String| {
        let (own, twin) = (format!("@{name}("), format!("@{name}.wrong("));
        Vec::from_iter(text.split(&own).map(|part| part.replace(&twin, &own))).join(&twin)
    };
    for (source, is_right) in [(PAIRS.to_owned(), true), (names.iter().fold(PAIRS.to_owned(), exchange), false)] {
        let found = checked(PAIRS, &code_of(&source, "amdhsa"));
        for name in &names {
            let record = found.iter().find(|record| record["function"] == **name).expect(name);
            assert_eq!(is_accepted(record), is_right, "{record}");
            assert!(is_right || !REFUTED.contains(&&**name) || record["verdict"] == "refuted", "{record}");
        }
    }
}

#[test]
fn a_scalar_offset_into_the_scratch_of_another_lane_is_not_accepted() {
    const IR: &str =
        "define void @f(ptr addrspace(5) %p, i32 %x) {\n  store i32 %x, ptr addrspace(5) %p\n  ret void\n}\n";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let code = code_of(IR, "amdhsa");
    for offset in [0, 4] {
        let moved = code.replace("$sgpr0_sgpr1_sgpr2_sgpr3, 0,", &format!("$sgpr0_sgpr1_sgpr2_sgpr3, {offset},"));
        let found = checked(IR, &moved);
        assert_eq!(is_accepted(&found[0]), offset == 0, "{found:?}");
    }
}

#[test]
fn what_the_ir_rules_out_raises_no_alarm() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let run = Folder::with(&[("f.ll", FACTS)]).run(&["prove", "f.ll", "--mcpu", "gfx900", "--no-steps", "--json"]);
    assert_eq!(run.verdicts().len(), Source::defined_in(FACTS).len(), "{run:?}");
    assert!(run.verdicts().iter().all(|verdict| !ALARMS.contains(&&**verdict)), "{run:?}");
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
fn a_write_at_a_computed_index_names_its_assumption() {
    const IR: &str = "define <16 x i32> @f(<16 x i32> %v, i32 %x, i32 inreg %i) {\n\
        %w = insertelement <16 x i32> %v, i32 %x, i32 %i\n ret <16 x i32> %w\n}";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let found = checked(IR, &code_for(IR, "amdhsa", "-mcpu=gfx1030"));
    assert!(is_accepted(&found[0]) && found[0]["assumes"].to_string().contains("index-in-range"), "{found:?}");
}

#[test]
fn the_address_of_a_result_is_uniform_and_a_pointer_argument_is_not() {
    const RETURNS: &str = "define [33 x i32] @f(i32 %x) {\n\
        %all = insertvalue [33 x i32] poison, i32 %x, 0\n ret [33 x i32] %all\n}";
    const STORES: &str = "define void @f(ptr addrspace(5) %p, i32 %x) {\n\
        %q = freeze ptr addrspace(5) %p\n store i32 %x, ptr addrspace(5) %q\n ret void\n}";
    if llc().skips_test_that_needs(22) {
        return;
    }
    let first_lane = "call ptr addrspace(5) @llvm.amdgcn.readfirstlane(ptr addrspace(5) %p)";
    let code = code_for(&STORES.replace("freeze ptr addrspace(5) %p", first_lane), "amdhsa", "-mcpu=gfx1100");
    assert!(is_accepted(&checked(RETURNS, &code)[0]));
    assert!(!is_accepted(&checked(&STORES.replace("addrspace(5) %q", "addrspace(5) %p"), &code)[0]));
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
