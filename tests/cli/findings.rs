//! From a failing file to a corpus entry and its reports.

use super::*;

const NAME: &str = "../<img src=x onerror=alert(1)>```";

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
