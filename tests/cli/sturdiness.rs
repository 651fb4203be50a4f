use std::process::Stdio;

use crate::*;

fn validate_with_mock(folder: &Folder, timeout: &str) -> Command {
    folder.command(&[&["validate", "t.mir", "--json", "--llc", MOCK_LLC, "--timeout", timeout], &SHRINK[..]].concat())
}

/// Whether the child that the mock named in the file `pid` has ended.
fn has_ended(folder: &Folder) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", folder.read("pid").trim()));
    stat.ok().is_none_or(|stat| stat.contains(") Z "))
}

#[test]
fn a_crash_or_a_kill_costs_one_function() {
    let text = ["a", "crashes", "b", "c", "is_killed"].map(|name| function(name, SUB)).concat();
    let folder = Folder::with(&[("t.mir", &text)]);
    let run = Run::of(&mut validate_with_mock(&folder, "60s"));
    assert_eq!(run.verdicts(), ["proved", "crashed", "proved", "proved", "crashed"]);
    assert_eq!((run.status, folder.files()), (1, vec!["t.mir".into()]));
}

#[test]
fn a_hang_costs_one_function() {
    let folder = Folder::with(&[("t.mir", &(function("hangs", SUB) + &function("a", SUB)))]);
    let run = Run::of(&mut validate_with_mock(&folder, "3s"));
    assert_eq!(run.verdicts(), ["crashed", "proved"]);
    wait_until(|| has_ended(&folder));
}

#[test]
fn a_slow_function_is_no_hang() {
    let folder = Folder::with(&[("t.mir", &function("is_slow", "$vgpr1 = COPY $vgpr0"))]);
    let run = folder.run(&[&["validate", "t.mir", "--json", "--llc", MOCK_LLC], &SHRINK[..]].concat());
    assert_eq!(run.verdicts(), ["unchanged"]);
}

#[test]
fn endless_output_costs_one_function() {
    let folder = Folder::with(&[("t.mir", &(function("chatters", SUB) + &function("a", SUB)))]);
    let run = Run::of(&mut validate_with_mock(&folder, "10m"));
    assert_eq!(run.verdicts(), ["crashed", "proved"]);
    assert!(run.stdout.contains("llc prints far more"), "{run:?}");
}

#[test]
fn an_llc_that_stops_loading_or_printing_is_an_error() {
    let line = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-shrink-instructions -o - %s\n";
    let test = |name| line.to_owned() + &function(name, SUB);
    let folder = Folder::with(&[("a.mir", &test("f")), ("b.mir", &test("is_relinked"))]);
    let run = folder.run(&["validate", ".", "--json", "--llc", MOCK_LLC]);
    run.assert_error("does not start: llc: error while loading shared libraries");
    assert_eq!((run.verdicts(), &run.summary()["skipped"]), (vec!["proved".into()], &0.into()));
    for script in ["d", "/S_ENDPGM/,$d"] {
        let mut command = folder.command(&["validate", "a.mir", "--llc", MOCK_LLC]);
        Run::of(command.env("MISCOMPILE", script)).assert_error("cut short");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_wrappers_child_does_not_outlive_a_killed_command() {
    let folder = Folder::with(&[("t.mir", &function("hangs", SUB)), ("pid", "")]);
    let mut child = validate_with_mock(&folder, "10m").spawn().unwrap();
    wait_until(|| folder.read("pid").ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(|| has_ended(&folder));
    assert_eq!(folder.files(), ["pid", "t.mir"]);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = Folder::with(&[("t.mir", &function("f", SUB))]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(folder.command(&["check", "t.mir", "t.mir"]).stdout(Stdio::from(writer)));
    assert!(matches!(run.status, 0 | 141) && run.stderr.is_empty(), "{run:?}");
}

#[test]
fn a_run_line_writes_no_file_and_reaches_no_shell() {
    let llc = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-shrink-instructions %s";
    let lines = ["-o written > redirected ; touch touched", "-stats -info-output-file=stats", "`touch quoted`"];
    let folder =
        Folder::with(&[("t.mir", &(lines.map(|more| format!("{llc} {more}\n")).concat() + &function("f", SUB)))]);
    let run = folder.run(&["validate", "t.mir", "--json"]);
    assert_eq!((run.verdicts(), &run.summary()["skipped"]), (vec!["proved".into()], &2.into()));
    assert_eq!(folder.files(), ["t.mir"]);
}

#[test]
fn a_file_above_the_limit_is_refused_unread() {
    let folder = Folder::with(&[]);
    std::fs::File::create(folder.path("t.mir")).unwrap().set_len(waveproof_mir::limits::FILE_BYTES + 1).unwrap();
    folder.run(&["check", "t.mir", "t.mir"]).assert_error("larger than the limit of 256 MiB");
}

#[test]
fn a_query_that_overruns_its_time_costs_one_function() {
    // They are equal, since products distribute, but no solver shows that bit by bit.
    let sum_of_products = "%0:vgpr_32 = V_MUL_LO_U32_e64 $vgpr0, $vgpr2, implicit $exec
    %1:vgpr_32 = V_MUL_LO_U32_e64 $vgpr0, $vgpr3, implicit $exec
    $vgpr1 = V_ADD_U32_e32 %0, %1, implicit $exec";
    let product_of_sum = "%0:vgpr_32 = V_XOR_B32_e32 $vgpr2, $vgpr3, implicit $exec
    %1:vgpr_32 = V_AND_B32_e32 $vgpr2, $vgpr3, implicit $exec
    %2:vgpr_32 = V_LSHL_ADD_U32_e64 %1, 1, %0, implicit $exec
    $vgpr1 = V_MUL_LO_U32_e64 $vgpr0, %2, implicit $exec";
    let before = function("hard", sum_of_products) + &function("easy", SUB);
    let after = function("hard", product_of_sum) + &function("easy", RIGHT);
    let limits = ["--timeout", "200ms", "--resource-limit", "4000000000"];
    let check = [&["check", "a.mir", "b.mir", "--mcpu", "gfx900", "--json"], &limits[..]].concat();
    let run = Folder::with(&[("a.mir", &before), ("b.mir", &after)]).run(&check);
    assert_eq!(run.verdicts(), ["unknown", "proved"]);
    assert_eq!(run.objects()[0]["reason"], "a register: solver limit");
}
