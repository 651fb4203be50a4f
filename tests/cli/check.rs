use serde_json::json;

use crate::*;

const CHECK: [&str; 5] = ["check", "before.mir", "after.mir", "--mcpu", "gfx900"];

fn pair(before: &str, after: &str) -> Folder {
    Folder::with(&[("before.mir", before), ("after.mir", after)])
}

fn json_run(folder: &Folder) -> Run {
    folder.run(&[&CHECK[..], &["--json"]].concat())
}

#[test]
fn functions_are_paired_by_name_and_an_alarm_decides_the_status() {
    let before = function("a", SUB) + &function("'b c'", SUB) + &function("d", SUB);
    let run = json_run(&pair(&before, &(function("d", SUB) + &function("\"b c\"", WRONG) + &function("a", RIGHT))));
    assert_eq!((run.status, run.verdicts()), (1, vec!["proved".into(), "refuted".into(), "unchanged".into()]));
    assert_eq!(run.objects()[1]["function"], "b c");
    let verdicts = json!({ "proved": 1, "refuted": 1, "unchanged": 1 });
    assert_eq!(run.summary(), json!({ "functions": 3, "verdicts": verdicts, "findings": 1 }));
}

#[test]
fn a_counterexample_shows_diff_inputs_traces_and_difference() {
    let run = pair(&function("f", SUB), &function("f", WRONG)).run(&CHECK);
    for part in [&format!("-    {SUB}"), &format!("+    {WRONG}"), "Inputs", "Before", "After", "Difference\n  $vgpr1"]
    {
        assert!(run.stdout.contains(part), "{part} in {}", run.stdout);
    }
}

#[test]
fn a_promise_that_only_the_ir_of_the_output_makes_is_not_accepted() {
    let load = "$vgpr1 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec :: (load (s32) from %ir.p, addrspace 1)";
    let file = |attribute| {
        format!("--- |\n  define void @f(ptr addrspace(1) {attribute} %p) {{ ret void }}\n...\n") + &function("f", load)
    };
    assert_eq!(json_run(&pair(&file(""), &file(""))).verdicts(), ["unchanged"]);
    assert_eq!(json_run(&pair(&file(""), &file("noalias"))).verdicts(), ["unknown"]);
}

#[test]
fn a_proof_of_nothing_exits_3() {
    let unobserved = |instruction| function("f", instruction).replace(", implicit $vgpr1", "");
    let run = json_run(&pair(&unobserved(SUB), &unobserved(WRONG)));
    assert_eq!((run.status, run.verdicts()), (3, vec!["vacuous".into()]));
}

#[test]
fn an_output_that_the_target_cannot_encode_is_invalid() {
    let run = json_run(&pair(&function("f", SUB), &function("f", &WRONG.replace("$sgpr0, $vgpr0", "$vgpr0, $sgpr0"))));
    assert_eq!((run.status, run.verdicts()), (1, vec!["invalid".into()]));
}

#[test]
fn an_unpaired_function_is_an_error_after_the_others_are_checked() {
    let run = json_run(&pair(&(function("a", SUB) + &function("b", SUB)), &function("b", RIGHT)));
    run.assert_error("before.mir:2: function \"a\" is not in after.mir");
    assert_eq!(run.verdicts(), ["proved"]);
}

#[test]
fn bad_files_get_an_error_that_names_the_cause() {
    let good = function("f", SUB);
    for (text, cause) in [
        ("", "after.mir: the file is empty"),
        ("\x7fELF\0\0", "after.mir: this is a binary file"),
        ("define void @f() {\n  ret void\n}\n", "after.mir:1: this is LLVM IR"),
        (&good[..good.find("licit $exec").unwrap()], "after.mir:7: expected an operand"),
        (&good[..good.find(", 0, impl").unwrap()], "after.mir:7: the file ends inside an instruction"),
        (&good[..good.find("body").unwrap()], "after.mir:2: function \"f\" has no body"),
    ] {
        pair(&good, text).run(&CHECK).assert_error(cause);
    }
    pair(&good, &good).run(&["check", "before.mir", "gone.mir"]).assert_error("gone.mir: No such file");
    pair(&good, &good).run(&["check", "before.mir", "after.mir", "--mcpu=gfx9000"]).assert_error("unknown CPU");
}

#[test]
fn a_file_saved_on_windows_gives_the_same_result() {
    let (before, after) = (function("f", SUB), function("f", WRONG));
    let saved = format!("\u{feff}# größer\r\n{}", before.replace('\n', " \r\n"));
    assert_eq!(json_run(&pair(&saved, &after)).stdout, json_run(&pair(&before, &after)).stdout);
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let folder = pair(&function("f", SUB), &function("f", RIGHT));
    let has_colour = |env: &[(&str, &str)]| {
        Run::of(folder.command(&CHECK).env_remove("NO_COLOR").envs(env.iter().copied())).stdout.contains('\x1b')
    };
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[]) && !has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn every_command_has_an_example_and_completions() {
    let folder = Folder::with(&[]);
    let (help, script) = (folder.run(&["--help"]).stdout, folder.run(&["completions", "bash"]).stdout);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).filter(|c| *c != "help").collect();
    assert!(commands.contains(&"check"));
    for command in commands {
        assert!(folder.run(&[command, "--help"]).stdout.contains("Example"), "{command}");
        assert!(script.contains(&format!("waveproof,{command})")), "{command}");
    }
}
