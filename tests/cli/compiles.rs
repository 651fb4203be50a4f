//! LLVM IR as the input of `validate`, of the stand-in and of `check`.

use std::process::Stdio;

use crate::*;

const RUN: &str = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s | FileCheck %s\n";
const IR: &str = "\
define i32 @sub(i32 %a, i32 %b) {
  %c = sub i32 %a, %b
  ret i32 %c
}
define i32 @xor(i32 %a, i32 %b) {
  %c = xor i32 %a, %b
  ret i32 %c
}
";
const TARGET: [&str; 2] = ["-mtriple=amdgcn", "-mcpu=gfx900"];
const ADDS: &str = "s/V_SUB_U32_e32/V_ADD_U32_e32/";

fn with_test() -> Folder {
    Folder::with(&[("t.ll", &format!("{RUN}{IR}"))])
}

fn fields(run: &Run, key: &str) -> Vec<String> {
    run.objects().iter().filter_map(|object| Some(object[key].as_str()?.to_owned())).collect()
}

#[test]
fn each_run_line_is_one_compile_or_says_why_not() {
    let lines = [
        RUN,
        RUN,
        "; RUN: llc -global-isel -mtriple=amdgcn -mcpu=gfx1030 -verify-machineinstrs< %s\n",
        "; RUN: llc -mtriple=amdgcn -stop-after=finalize-isel %s -o -\n",
        "; RUN: opt -S %s | llc -mtriple=amdgcn\n",
        "; RUN: llc -mtriple=amdgcn -amdgpu-no-such-flag %s\n",
        "; RUN: llc -mtriple=amdgcn -stats -info-output-file=written %s\n",
    ];
    let folder = Folder::with(&[("t.ll", &(lines.concat() + IR)), ("u.ll", "; RUN: opt %s\nnot IR\n")]);
    let run = folder.run(&["validate", ".", "--json"]);
    assert_eq!((run.status, run.verdicts()), (0, vec!["proved".to_owned(); 4]), "{run:?}");
    assert!(run.objects().iter().any(|it| it["run_line"] == 3 && it["flags"][0] == "-global-isel"), "{run:?}");
    let reasons = ["a part of the compile", "not the file itself", "no-such-flag", "not allowed", "no RUN line"];
    let skipped = fields(&run, "skipped");
    assert!(skipped.len() == 5 && skipped.iter().zip(reasons).all(|(text, part)| text.contains(part)), "{skipped:?}");
    assert!(folder.run(&["validate", "."]).stdout.contains("1  only a part of the compile is run"));
    assert_eq!(folder.files(), ["t.ll", "u.ll"]);
    folder.run(&["validate", "u.ll"]).assert_error("u.ll: no RUN line runs llc; name a target with --mcpu");
}

#[test]
fn a_miscompile_fails_unless_the_baseline_lists_it() {
    let folder = with_test();
    let validate = ["validate", ".", "--llc", &folder.build("wrong", ADDS)];
    let run = folder.run(&[&validate[..], &["--write-baseline", "known.json", "--junit", "out.xml"]].concat());
    assert!(run.status == 1 && run.stdout.contains("from the IR"), "{run:?}");
    let xml = folder.read("out.xml");
    assert!(xml.contains("from the code") && !xml.contains('\u{fffd}'), "{xml}");
    assert_eq!(folder.run(&[&validate[..], &["--baseline", "known.json"]].concat()).status, 0);
}

#[test]
fn ir_beside_mir_tests_does_not_fail_a_run_that_is_about_mir() {
    let mir = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=machine-cp %s\n".to_owned() + &function("f", SUB);
    let old = r#"{"version": 1, "known": []}"#;
    let folder = Folder::with(&[("t.mir", &mir), ("t.ll", &format!("{RUN}{IR}")), ("old.json", old)]);
    let validate = ["validate", ".", "--json", "--llc", &folder.build("wrong", ADDS)];
    let run = |more: &[&str]| folder.run(&[&validate[..], more].concat());
    assert_eq!(run(&["--only", "mir"]).status, 0);
    let builtin = run(&["--pass", "builtin:shrink", "--mcpu", "gfx900"]);
    assert_eq!((builtin.status, &builtin.summary()["skipped"]), (0, &1.into()), "{builtin:?}");
    let with_old = run(&["--baseline", "old.json"]);
    assert!(with_old.status == 0 && with_old.stderr.contains(".ll files left out: 1"), "{with_old:?}");
}

#[test]
fn with_a_pass_only_its_steps_are_checked() {
    let folder = with_test();
    for target in [&[][..], &["--mcpu", "gfx1030"]] {
        let run = folder.run(&[&["validate", "t.ll", "--json", "--pass", "si-shrink-instructions"], target].concat());
        assert_eq!((run.status, run.verdicts()), (0, vec!["proved".to_owned(); 2]), "{run:?}");
        assert_eq!(fields(&run, "pass"), ["si-shrink-instructions"; 2]);
        assert_eq!(fields(&run, "mcpu")[0], *target.last().unwrap_or(&"gfx900"));
    }
    folder.run(&["validate", "t.ll", "--pass", "no-such", "--mcpu", "gfx900"]).assert_error("no pass `no-such` runs");
}

#[test]
fn against_an_older_build_only_changed_functions_are_checked() {
    let folder = with_test();
    let (right, wrong) = (folder.build("right", ""), folder.build("wrong", ADDS));
    let against = |new: &str, old: &str| {
        let run = folder.run(&["validate", "t.ll", "--json", "--llc", new, "--against", old]);
        (run.status, fields(&run, "change").join(" "), run.summary()["identical"].as_u64().unwrap())
    };
    assert_eq!(against(&wrong, &right), (1, "broken".into(), 1));
    assert_eq!(against(&right, &wrong), (0, "fixed".into(), 1));
    assert_eq!(against(&wrong, &wrong), (0, String::new(), 2));
}

#[test]
fn a_crash_or_silence_of_llc_is_no_skipped_line() {
    let folder = Folder::with(&[("a.ll", &format!("{RUN}{IR}; name: crashes\n"))]);
    let run = folder.run(&["validate", ".", "--json", "--llc", MOCK_LLC]);
    assert_eq!((run.status, run.verdicts()), (1, vec!["crashed".to_owned(); 2]), "{run:?}");
    let real = llc();
    let run = folder.run(&["validate", ".", "--json", "--llc", MOCK_LLC, "--against", real.path().to_str().unwrap()]);
    assert_eq!((run.status, &run.summary()["broken"]), (1, &2.into()), "{run:?}");

    let folder = Folder::with(&[("a.ll", &format!("{RUN}{IR}")), ("b.ll", &format!("{RUN}{IR}; name: is_silent\n"))]);
    folder.run(&["validate", ".", "--llc", MOCK_LLC]).assert_error("b.ll: cannot read the output of llc");

    let folder = with_test();
    assert_eq!(folder.run(&["validate", ".", "--llc", &folder.build("no-mir", "d")]).status, 3);
    folder.run(&["prove", "t.ll", "--llc", &folder.build("cut", "/SI_RETURN/,$d")]).assert_error("cut short");
}

#[test]
fn the_stand_in_checks_a_compile() {
    let folder = with_test();
    let stand_in = |flags: &[&str]| {
        let mut command = folder.command(&[&["llc", "--log", "log"], flags, &["--"], &TARGET].concat());
        Run::of(command.stdin(std::fs::File::open(folder.path("t.ll")).unwrap()))
    };
    let run = stand_in(&[]);
    assert!(run.status == 0 && run.stdout.contains("v_sub_u32"), "{run:?}");
    assert_eq!(folder.read("log").matches(r#""verdict":"proved""#).count(), 2);
    let run = stand_in(&["--llc", &folder.build("wrong", ADDS)]);
    assert!(run.status == 1 && run.stderr.starts_with("refuted"), "{run:?}");
}

#[test]
fn check_holds_ir_against_mir_from_any_point() {
    let folder = with_test();
    for stop in ["finalize-isel", "branch-relaxation"] {
        let mut compile = Command::new(llc().path());
        let mir =
            Run::of(compile.args(TARGET).arg(format!("-stop-after={stop}")).args(["-o", "-"]).arg(folder.path("t.ll")));
        std::fs::write(folder.path("right.mir"), &mir.stdout).unwrap();
        std::fs::write(folder.path("wrong.mir"), mir.stdout.replace("V_XOR_B32", "V_OR_B32")).unwrap();
        assert_eq!(folder.run(&["check", "t.ll", "right.mir", "--json"]).verdicts(), ["proved"; 2], "{stop}");
        let run = folder.run(&["check", "t.ll", "wrong.mir", "--mcpu", "gfx900"]);
        assert!(run.status == 1 && run.stdout.contains("from the IR"), "{run:?}");
    }
    std::fs::write(folder.path("u.ll"), IR.replace("@xor", "@other")).unwrap();
    folder.run(&["check", "u.ll", "right.mir"]).assert_error("function \"other\" is not in right.mir");
    folder.run(&["check", "t.ll", "t.ll"]).assert_error("this is LLVM IR, not MIR");
}

#[test]
fn bitcode_is_read_from_a_pipe() {
    let assembler = beside_llc("llvm-as");
    let folder = Folder::with(&[("t.ll", &format!("target triple = \"amdgcn-amd-amdhsa\"\n{IR}"))]);
    for command in ["validate", "prove"] {
        let mut bitcode = Command::new(&assembler);
        let mut bitcode = bitcode.arg(folder.path("t.ll")).args(["-o", "-"]).stdout(Stdio::piped()).spawn().unwrap();
        let run = Run::of(
            folder.command(&[command, "-", "--mcpu", "gfx900", "--json"]).stdin(bitcode.stdout.take().unwrap()),
        );
        assert!(bitcode.wait().unwrap().success());
        assert_eq!(run.verdicts(), ["proved"; 2], "{run:?}");
    }
}

/// A tool of the same release.
fn beside_llc(tool: &str) -> PathBuf {
    let llc = llc();
    llc.path().with_file_name(llc.path().file_name().unwrap().to_str().unwrap().replacen("llc", tool, 1))
}
