//! One verdict from IR to finished code.

use waveproof_mir::Source;

use crate::*;

const PAIRS: &str = include_str!("../compiles/pairs.ll");
const FACTS: &str = include_str!("../compiles/facts.ll");
const MAD24: &str = include_str!("../../examples/mad24.ll");
const ALARMS: [&str; 3] = ["refuted", "invalid", "crashed"];

fn is_accepted(record: &Value) -> bool {
    record["verdict"] == "proved" || record["verdict"] == "bounded"
}

fn records(run: &Run) -> Vec<Value> {
    run.objects().into_iter().filter(|object| object["verdict"].is_string()).collect()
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
    let folder = Folder::with(&[("own.ll", PAIRS), ("twin.ll", &names.iter().fold(PAIRS.to_owned(), exchange))]);
    for (source, is_right) in [("own.ll", true), ("twin.ll", false)] {
        let flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-stop-after=stack-frame-layout", "-o", "code.mir"];
        assert!(
            Command::new(llc().path())
                .args(flags)
                .arg(folder.path(source))
                .current_dir(&folder.0)
                .status()
                .unwrap()
                .success()
        );
        let found = records(&folder.run(&["check", "own.ll", "code.mir", "--json"]));
        for name in &names {
            let record = found.iter().find(|record| record["function"] == **name).expect(name);
            assert_eq!(is_accepted(record), is_right, "{source}: {record}");
            assert!(is_right || name != "variables" || record["verdict"] == "refuted", "{record}");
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
    let folder = Folder::with(&[("f.ll", IR)]);
    let flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-stop-after=stack-frame-layout", "-o", "-"];
    let code = Command::new(llc().path()).args(flags).arg(folder.path("f.ll")).output().unwrap().stdout;
    let code = String::from_utf8(code).unwrap();
    for offset in [0, 4] {
        let moved = code.replace("$sgpr0_sgpr1_sgpr2_sgpr3, 0,", &format!("$sgpr0_sgpr1_sgpr2_sgpr3, {offset},"));
        let run = Folder::with(&[("f.ll", IR), ("f.mir", &moved)]).run(&["check", "f.ll", "f.mir", "--json"]);
        assert_eq!(is_accepted(&records(&run)[0]), offset == 0, "{run:?}");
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
