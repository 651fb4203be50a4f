//! From a failing file to a corpus entry and its reports.

use super::*;

const NAME: &str = "../<img src=x onerror=alert(1)>```";

/// `llc` 22 selects a compare that is also true for a NaN.
pub const BALLOT: &str = "define i64 @wrong(float %x, float %y) {
  %c = fcmp one float %x, %y
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  ret i64 %mask
}
";

/// Whether the lit test at `path` passes with this `llc`. `None` without FileCheck.
fn passes(folder: &Folder, path: &str, program: &str) -> Option<bool> {
    let file_check = llc().path().canonicalize().ok()?.with_file_name("FileCheck");
    let text = file_check.exists().then(|| folder.read(path))?;
    let line = text.lines().next()?.split_once("RUN: llc ")?.1.replace("%s", path).replace("FileCheck", "\"$1\"");
    let script = format!("set -o pipefail; \"$0\" {line}");
    let run = Run::of(Command::new("bash").args(["-c", &script, program]).arg(file_check).current_dir(folder.path("")));
    assert!(run.status == 0 || run.stderr.contains("excluded string found"), "{run:?}");
    Some(run.status == 0)
}

#[test]
fn the_lit_test_fails_only_under_the_wrong_llc() {
    let folder = kept();
    assert_eq!(folder.run(&["report", "found", "--out", "pages", "--known", "corpus", "--json"]).summary()["known"], 1);
    assert!(!folder.read("pages/index.html").contains("<article"));
    let id = folder.run(&["replay", "found", "--json"]).objects()[0]["id"].as_str().unwrap().to_owned();
    folder.run(&["report", "found", "--out", "pages"]);
    assert!(folder.read(&format!("pages/{id}.md")).contains(r"V\_SUB\_U32\_e64 becomes V\_SUB\_U32\_e32"));
    // The mock reads its standard input.
    let test = folder.read(&format!("pages/{id}.mir")).replacen(" %s", " -x=mir < %s", 1);
    std::fs::write(folder.path("test.mir"), test).unwrap();
    assert_ne!(passes(&folder, "test.mir", &folder.build("wrong", MISCOMPILE.1)), Some(true));
    assert_ne!(passes(&folder, "test.mir", &folder.build("right", "")), Some(false));
}

#[test]
fn ir_is_reduced_kept_replayed_and_reported() {
    if llc().release() != 22 {
        return;
    }
    let padded = BALLOT.replace("  ret i64 %mask", "  %0 = add nsw i64 %mask, 7\n  %1 = xor i64 %0, 1\n  ret i64 %1");
    let folder = Folder::with(&[("big.ll", &padded.replace("{\n", "{\nentry:\n")), ("bad.ll", "define void @f( {")]);
    let reduced = folder.run(&["reduce", "big.ll", "--mcpu", "gfx900", "--out", "found", "--json", "--", "-O1"]);
    let finding = reduced.objects().remove(0);
    assert_eq!((reduced.status, &finding["instructions"], &finding["pass"]), (1, &3.into(), &"amdgpu-isel".into()));
    assert!(finding["title"].as_str().unwrap().starts_with("amdgcn.ballot of fcmp on float"), "{finding}");
    folder.run(&["reduce", "bad.ll", "--mcpu", "gfx900"]).assert_error("bad.ll");

    let found = format!("found/findings/{}", finding["id"].as_str().unwrap());
    assert_eq!(folder.run(&["keep", &found, "--name", "ballot"]).status, 0);
    let replayed = folder.run(&["replay", "--json"]);
    assert_eq!((replayed.status, replayed.verdicts()), (0, vec!["refuted".to_owned()]));
    let fixed = folder.build("fixed", "s/V_CMP_NEQ_F32/V_CMP_LG_F32/; s/v_cmp_neq_f32/v_cmp_lg_f32/");
    assert_eq!(folder.run(&["replay", "--llc", &fixed]).status, 1);

    folder.run(&["report", "corpus", "--out", "pages"]);
    let issue = folder.read("pages/ballot.md");
    assert!(issue.contains("```asm") && issue.contains("v_cmp_neq_f32") && issue.contains(llc().version()), "{issue}");
    assert_ne!(passes(&folder, "pages/ballot.ll", &folder.build("wrong", "")), Some(true));
    assert_ne!(passes(&folder, "pages/ballot.ll", &fixed), Some(false));
}

#[test]
fn a_fault_that_only_a_step_shows_is_reduced() {
    if llc().release() != 22 {
        return;
    }
    let ir = "declare amdgpu_gfx i32 @g(i32)\n\ndefine amdgpu_gfx_whole_wave i32 @f(i1 %on, i32 %a) {\n  \
              %b = xor i32 %a, 5\n  %c = call amdgpu_gfx i32 @g(i32 %b)\n  ret i32 %c\n}\n";
    let (folder, target) =
        (Folder::with(&[("f.ll", ir)]), ["f.ll", "--mcpu", "gfx1100", "--mtriple", "amdgcn", "--json"]);
    assert_eq!(folder.run(&[&["prove", "--no-steps"], &target[..]].concat()).verdicts(), ["unsupported"]);
    let finding = folder.run(&[&["reduce"], &target[..]].concat()).objects().remove(0);
    assert_eq!((&finding["instructions"], &finding["pass"]), (&2.into(), &"si-lower-sgpr-spills".into()));
}

/// Reduces a function that the mock miscompiles, and keeps it as `corpus/findings/sub`.
fn kept() -> Folder {
    let padded = format!("$vgpr0 = V_NOT_B32_e32 $vgpr0, implicit $exec\n    {SUB}");
    let folder = Folder::with(&[(
        "big.mir",
        &(function("fine", "$vgpr1 = COPY $vgpr0") + &function(&format!("'{NAME}'"), &padded)),
    )]);
    let reduced = mocked(&folder, &[&["reduce", "big.mir", "--out", "found", "--json"], &SHRINK[..]].concat());
    let finding = reduced.objects().remove(0);
    assert_eq!((reduced.status, &finding["function"], &finding["instructions"]), (1, &NAME.into(), &2.into()));
    let found = format!("found/findings/{}", finding["id"].as_str().unwrap());
    let kept = mocked(&folder, &["keep", &found, "--name", "sub", "--title", "<b>commutes</b> a [sub](x)"]);
    assert_eq!(kept.status, 0, "{kept:?}");
    folder
}

fn mocked(folder: &Folder, args: &[&str]) -> Run {
    Run::of(folder.command(&[args, &["--llc", MOCK_LLC]].concat()).envs([MISCOMPILE]))
}

#[test]
fn replay_compares_with_the_verdict_of_this_release() {
    let folder = kept();
    assert_eq!(folder.files(), ["big.mir", "corpus", "found"]);
    let same = mocked(&folder, &["replay", "--json"]);
    assert_eq!((same.status, same.verdicts()), (0, vec!["refuted".to_owned()]));

    let fixed = folder.run(&["replay", "--junit", "replay.xml"]);
    assert!(fixed.status == 1 && fixed.stdout.contains("proved, expected refuted"), "{fixed:?}");
    assert!(folder.read("replay.xml").contains("failures=\"1\""));

    let path = "corpus/findings/sub/finding.json";
    let record = folder.read(path).replace(&format!("\"{}\":", llc().release()), "\"3\":");
    std::fs::write(folder.path(path), &record).unwrap();
    let (same, changed) = (mocked(&folder, &["replay"]), folder.run(&["replay"]));
    assert!(same.status == 0 && same.stdout.contains("sub: refuted, as in llc 3"), "{same:?}");
    assert!(changed.status == 1 && changed.stdout.contains("proved, expected refuted, as in llc 3"), "{changed:?}");
    std::fs::write(folder.path(path), record.replace(SHRINK[1], "renamed-pass")).unwrap();
    assert_eq!(folder.run(&["replay"]).status, 3);

    std::fs::write(folder.path(path), record.replace("\"version\": 1", "\"version\": 2")).unwrap();
    folder.run(&["replay"]).assert_error("finding.json: has version 2");
}

#[test]
fn plain_llc_takes_the_run_line() {
    let folder = kept();
    let path = "corpus/findings/sub/before.mir";
    let text = folder.read(path);
    let flags = text.lines().next().unwrap().strip_prefix("# RUN: llc ").unwrap().replace("%s", path);
    let run = Run::of(Command::new(llc().path()).args(flags.split(' ')).current_dir(folder.path("")));
    assert!(run.stdout.contains("V_SUBREV_U32_e32"), "{run:?}");
}

#[test]
fn names_and_titles_stay_text() {
    let folder = kept();
    folder.run(&["keep", "corpus/findings/sub", "--name", "../up"]).assert_error("such as up");
    assert_eq!(folder.run(&["report", "corpus", "--out", "pages"]).status, 0);
    let (page, issue) = (folder.read("pages/index.html"), folder.read("pages/sub.md"));
    assert!(page.contains("&lt;img src=x") && !page.contains("<img") && !page.contains("<b>commutes"));
    assert!(page.contains("class=\"differs\"") && page.contains("not run on a GPU"));
    assert!(issue.contains("\\<b\\>commutes\\</b\\> a \\[sub\\](x)") && issue.contains("````llvm\n# RUN: llc"));
    assert!(issue.contains(&format!("-  {SUB}")) && issue.contains("not run on a GPU"), "{issue}");
}

#[test]
fn a_function_that_does_not_fail_is_not_reduced() {
    let folder = Folder::with(&[("f.mir", &function("f", SUB))]);
    let run = folder.run(&[&["reduce", "f.mir"], &SHRINK[..]].concat());
    assert!(run.status == 0 && run.stdout.is_empty() && run.stderr.contains("nothing to reduce"), "{run:?}");
    folder.run(&[&["reduce", "f.mir", "--function", "g"], &SHRINK[..]].concat()).assert_error("no function is called");
}
