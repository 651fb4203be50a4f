use crate::*;

const RUN: &str = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-shrink-instructions -o - %s | FileCheck %s\n";

fn miscompiled(folder: &Folder, args: &[&str]) -> Run {
    Run::of(folder.command(&[&["validate", "--llc", MOCK_LLC], args].concat()).envs([MISCOMPILE]))
}

#[test]
fn run_lines_choose_pass_and_target() {
    let failing = "# RUN: not llc -mtriple=amdgcn -run-pass=machine-cp %s\n";
    let test = format!("{RUN}{}{failing}{}", RUN.replace("gfx900", "gfx1030"), function("f", SUB));
    let run = Folder::with(&[("a test.mir", &test.replace('\n', "\r\n"))]).run(&["validate", ".", "--json"]);
    assert_eq!((run.status, run.verdicts()), (0, vec!["proved".into(), "proved".into()]), "{run:?}");
    let objects = run.objects();
    assert_eq!((&objects[0]["skipped"], &objects[0]["line"]), (&"meant to fail".into(), &3.into()));
    assert_eq!((&objects[2]["mcpu"], &objects[2]["pass"]), (&"gfx1030".into(), &"si-shrink-instructions".into()));
}

#[test]
fn strengthening_exposes_a_miscompile_that_the_test_does_not_observe() {
    let weak = "---\nname: f\nbody: |\n  bb.0:\n    $vgpr0 = IMPLICIT_DEF\n    \
                $vgpr1 = V_SUB_U32_e64 $vgpr0, undef $sgpr0, 0, implicit $exec\n";
    let folder = Folder::with(&[("t.mir", &format!("{RUN}{weak}"))]);
    assert_eq!(miscompiled(&folder, &["t.mir", "--json", "--no-strengthen"]).verdicts(), ["vacuous"]);
    let run = miscompiled(&folder, &["t.mir", "--json"]);
    assert_eq!((run.verdicts(), &run.objects()[0]["strengthened"]), (vec!["refuted".into()], &true.into()));
}

#[test]
fn a_baseline_lets_only_new_alarms_fail() {
    let folder = Folder::with(&[("t.mir", &format!("{RUN}{}", function("old", SUB)))]);
    assert_eq!(miscompiled(&folder, &["t.mir", "--write-baseline", "known.json"]).status, 1);
    assert_eq!(miscompiled(&folder, &[".", "--baseline", "known.json"]).status, 0);
    std::fs::write(folder.path("t.mir"), folder.read("t.mir") + &function("new", SUB)).unwrap();
    assert_eq!(miscompiled(&folder, &["t.mir", "--baseline", "known.json"]).status, 1);
    std::fs::write(folder.path("known.json"), r#"{"version": 99}"#).unwrap();
    miscompiled(&folder, &["t.mir", "--baseline", "known.json"]).assert_error("version 99 is unknown");
}

#[test]
fn a_name_stays_text_in_junit() {
    let folder = Folder::with(&[("t.mir", &format!("{RUN}{}", function("'<b>&'", SUB)))]);
    miscompiled(&folder, &["t.mir", "--junit", "out.xml"]);
    let xml = folder.read("out.xml");
    assert!(xml.contains("name=\"&lt;b&gt;&amp; [") && xml.contains("failures=\"1\"") && !xml.contains("<b>"), "{xml}");
}

#[test]
fn input_that_llc_rejects_is_no_alarm_and_spares_the_rest() {
    let undefined = function("bad", &SUB.replace("$sgpr0", "$sgpr9"));
    let unknown = function("odd", "$vgpr1 = V_NO_SUCH_OPCODE 0");
    let folder = Folder::with(&[("t.mir", &(function("a", SUB) + &undefined + &unknown + &function("b", SUB)))]);
    let run = folder.run(&[&["validate", "t.mir", "--json"], &SHRINK[..]].concat());
    assert_eq!(run.verdicts(), ["proved", "unsupported", "unsupported", "proved"]);
    assert_eq!(run.objects()[1]["reason"], "invalid input: Using an undefined physical register");
}

#[test]
fn a_timing_pass_gets_no_proof() {
    let load = "$vgpr1 = GLOBAL_LOAD_DWORD undef $vgpr2_vgpr3, 0, 0, implicit $exec";
    let folder = Folder::with(&[("t.mir", &function("f", load))]);
    let run = folder.run(&["validate", "t.mir", "--json", "--pass", "si-insert-waitcnts", "--mcpu", "gfx900"]);
    assert_eq!(run.verdicts(), ["unsupported"]);
}

#[test]
fn bad_usage_exits_2_after_the_readable_files() {
    let folder = Folder::with(&[("t.mir", &function("f", SUB)), ("empty.mir", "")]);
    let validate = |args: &[&str]| folder.run(&[&["validate", "t.mir"], args].concat());
    validate(&["--pass", "no-such-pass", "--mcpu", "gfx900"]).assert_error("no-such-pass");
    validate(&[&SHRINK[..], &["--mattr=+no-such-feature"]].concat()).assert_error("no-such-feature");
    validate(&[&SHRINK[..], &["--llc", "no-such-llc"]].concat()).assert_error("cannot run no-such-llc");
    validate(&[]).assert_error("t.mir: no RUN line runs llc");
    Run::of(folder.command(&["validate", "t.mir"]).env("PATH", folder.path(""))).assert_error("no `llc`");
    let run = folder.run(&[&["validate", "empty.mir", "t.mir", "--json"], &SHRINK[..]].concat());
    run.assert_error("empty.mir: the file is empty");
    assert_eq!(run.verdicts(), ["proved"]);
}

#[test]
fn the_stand_in_prints_what_llc_prints_and_fails_on_an_alarm() {
    let folder = Folder::with(&[("t.mir", &function("f", SUB))]);
    let llc_args = ["-mtriple=amdgcn", "-mcpu=gfx900", "-run-pass", "si-shrink-instructions", "-o", "-", "t.mir"];
    let real = Run::of(Command::new(llc().path()).args(llc_args).current_dir(folder.path("")));
    let run = folder.run(&[&["llc", "--log", "log", "--"], &llc_args[..]].concat());
    assert_eq!((run.status, &run.stdout, &run.stderr), (0, &real.stdout, &real.stderr));
    assert!(folder.read("log").contains(r#""verdict":"proved""#));
    let run = Run::of(folder.command(&[&["llc", "--llc", MOCK_LLC, "--"], &llc_args[..]].concat()).envs([MISCOMPILE]));
    assert!(run.status == 1 && run.stderr.starts_with("refuted"), "{run:?}");
    assert_eq!(folder.run(&["llc", "--", "-mtriple=amdgcn", "-run-pass=machine-cp", "gone.mir"]).status, 1);
}
