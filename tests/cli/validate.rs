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
fn the_pass_that_inserts_waits_is_proved_unless_one_is_missing() {
    let load = "$vgpr1 = GLOBAL_LOAD_DWORD undef $vgpr2_vgpr3, 0, 0, implicit $exec
    $vgpr1 = V_ADD_U32_e32 $vgpr0, $vgpr1, implicit $exec";
    let folder = Folder::with(&[("t.mir", &function("f", load))]);
    let validate = ["validate", "t.mir", "--json", "--pass", "si-insert-waitcnts", "--mcpu", "gfx900"];
    assert_eq!(folder.run(&validate).verdicts(), ["proved"]);
    let forgetful = folder.build("forgetful", "/S_WAITCNT 3952/d");
    assert_eq!(folder.run(&[&validate[..], &["--llc", &forgetful]].concat()).verdicts(), ["invalid"]);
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

#[test]
fn a_proof_of_the_stronger_form_does_not_hide_a_deleted_atomic() {
    let body = "%0:vgpr_32 = COPY $vgpr0
    dead %1:vgpr_32 = DS_ADD_RTN_U32_gfx9 %0, %0, 0, 0, implicit $exec :: (load store monotonic (s32), addrspace 3)
    $vgpr1 = V_AND_B32_e64 $vgpr0, $vgpr0, implicit $exec";
    let folder = Folder::with(&[("t.mir", &format!("{RUN}{}", function("f", body)))]);
    let verdicts = |script| {
        let mut command = folder.command(&["validate", "t.mir", "--json", "--llc", MOCK_LLC]);
        Run::of(command.env("MISCOMPILE", script)).verdicts()
    };
    assert_eq!(verdicts(""), ["proved"]);
    assert!(["unknown", "refuted"].contains(&verdicts("/dead %.* = DS_ADD_RTN/d")[0].as_str()));
}

#[test]
fn against_an_older_build_only_what_the_patch_broke_fails() {
    let test = [RUN, &function("sub", SUB), &function("copy", "$vgpr1 = COPY $vgpr0")].concat();
    let folder = Folder::with(&[("t.mir", &test)]);
    let (right, wrong) = (folder.build("right", ""), folder.build("wrong", MISCOMPILE.1));
    let also_wrong = folder.build("also-wrong", "s/V_SUBREV_U32_e32/V_ADD_U32_e32/");
    let against = |new: &str, old: &str, more: &[&str]| {
        let run = folder.run(&[&["validate", "t.mir", "--json", "--llc", new, "--against", old], more].concat());
        let changes = run.objects().into_iter().filter_map(|object| Some(object["change"].as_str()?.to_owned()));
        (run.status, changes.collect::<Vec<_>>().join(" "), run.summary()["identical"].as_u64().unwrap())
    };
    assert_eq!(against(&wrong, &right, &[]), (1, "broken".into(), 1));
    assert_eq!(against(&wrong, &right, &SHRINK), (1, "broken".into(), 1));
    assert_eq!(against(&right, &wrong, &[]), (0, "fixed".into(), 1));
    assert_eq!(against(&also_wrong, &wrong, &[]), (0, "same".into(), 1));
    let twice = folder.run(&["validate", "t.mir", "--llc", &wrong, "--against", &wrong]);
    assert!(twice.status == 0 && twice.stderr.contains("same build") && twice.stdout.contains("0 of 2"), "{twice:?}");
}

#[test]
fn links_to_folders_are_followed_once() {
    let (folder, other) = (Folder::with(&[]), Folder::with(&[("t.mir", &format!("{RUN}{}", function("f", SUB)))]));
    for (target, name) in [(other.path(""), "linked"), (folder.path(""), "loop"), (folder.path("gone"), "dangling")] {
        std::os::unix::fs::symlink(target, folder.path(name)).unwrap();
    }
    let run = folder.run(&["validate", ".", "--json"]);
    assert_eq!((run.status, run.verdicts()), (0, vec!["proved".into()]), "{run:?}");
}

#[test]
fn a_full_disk_leaves_the_old_baseline_whole() {
    let folder = Folder::with(&[("t.mir", &function("f", SUB)), ("known.json", "old")]);
    let args = ["validate", "t.mir", "--pass", "builtin:shrink", "--mcpu", "gfx900", "--write-baseline", "known.json"];
    folder.run_with_room(0, &args).assert_error("known.json");
    assert_eq!((folder.read("known.json"), folder.files().len()), ("old".into(), 2));
}

#[test]
fn a_dash_is_standard_input() {
    let folder = Folder::with(&[("t.mir", &format!("{RUN}{}", function("f", SUB))), ("u.mir", &function("f", RIGHT))]);
    for args in [&["validate", "-", "--json"][..], &["check", "-", "u.mir", "--mcpu", "gfx900", "--json"]] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, folder.read("t.mir").as_bytes()).unwrap();
        drop(writer);
        assert_eq!(Run::of(folder.command(args).stdin(reader)).verdicts(), ["proved"]);
    }
}
