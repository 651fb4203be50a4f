use crate::*;

/// `S_WAITCNT` on gfx900 with `vmcnt(0)` and `vmcnt(1)`.
const BOTH_LOADS: &str = "S_WAITCNT 3952";
const FIRST_LOAD: &str = "S_WAITCNT 3953";
const VERIFY: [&str; 4] = ["verify", "final.mir", "--mcpu", "gfx900"];

/// A kernel that reads the second of two loads after `wait`.
fn kernel(wait: &str) -> Folder {
    let text = format!(
        "---
name: f
machineFunctionInfo:
  isEntryFunction: true
body: |
  bb.0:
    $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec
    $vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0, implicit $exec
    {wait}
    $vgpr4 = V_MOV_B32_e32 $vgpr3, implicit $exec
    S_ENDPGM 0
...
"
    );
    Folder::with(&[("final.mir", &text)])
}

fn verify_waits(folder: &Folder) -> Run {
    folder.run(&[&VERIFY[..], &["--waits", "--json"]].concat())
}

#[test]
fn a_wait_that_covers_the_load_is_accepted() {
    let run = verify_waits(&kernel(BOTH_LOADS));
    assert_eq!((run.status, run.verdicts()), (0, vec![]));
    assert_eq!(run.summary()["functions"], 1);
}

#[test]
fn a_missing_wait_is_invalid_only_under_the_flag() {
    let folder = kernel(FIRST_LOAD);
    assert_eq!(folder.run(&VERIFY).status, 0);
    let run = verify_waits(&folder);
    assert_eq!((run.status, run.verdicts()), (1, vec!["invalid".into()]));
    let violation = &run.objects()[0]["violations"][0];
    assert_eq!(violation["line"], 10);
    assert!(violation["message"].as_str().unwrap().contains("it needs vmcnt(0)"), "{violation}");
}

#[test]
fn waits_that_cannot_be_checked_exit_3() {
    let run = verify_waits(&kernel("%0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec"));
    assert_eq!((run.status, run.verdicts()), (3, vec!["unsupported".into()]));
}

#[test]
fn a_dash_is_standard_input_and_an_empty_folder_an_error() {
    let folder = Folder::with(&[("t.txt", &function("f", SUB))]);
    let mut command = folder.command(&["verify", "-", "--mcpu", "gfx900"]);
    let run = Run::of(command.stdin(std::fs::File::open(folder.path("t.txt")).unwrap()));
    assert_eq!((run.status, run.stdout.as_str()), (0, "1 function, 0 invalid\n"));
    folder.run(&["verify", "."]).assert_error("no .mir file is below it");
}
