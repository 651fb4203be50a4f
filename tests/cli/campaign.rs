//! Campaigns repeat, whatever the jobs, shards and interruptions.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::*;

const FAULTY: [&str; 7] = ["fuzz", "--pass", "builtin:shrink+ignores-clamp", "--seed", "3", "--count", "2750"];

fn fuzz<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&FAULTY, more].concat()
}

/// Every file under a campaign's `findings`.
fn findings(folder: &Folder, campaign: &str) -> BTreeMap<PathBuf, String> {
    let root = folder.path(campaign).join("findings");
    let files = root.read_dir().unwrap().flat_map(|finding| finding.unwrap().path().read_dir().unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths.map(|path| (path.strip_prefix(&root).unwrap().to_owned(), std::fs::read_to_string(&path).unwrap())).collect()
}

/// A folder with an undisturbed campaign in `whole`, and its summary.
fn whole() -> (Folder, Value) {
    let folder = Folder::with(&[]);
    let run = folder.run(&fuzz(&["--jobs", "1", "--out", "whole", "--json"]));
    assert!(run.status == 1 && !findings(&folder, "whole").is_empty(), "{run:?}");
    (folder, run.summary())
}

#[track_caller]
fn assert_same(folder: &Folder, summary: &Value, run: &Run) {
    assert_eq!((run.status, &run.summary()["verdicts"]), (1, &summary["verdicts"]), "{run:?}");
    assert_eq!(findings(folder, run.summary()["out"].as_str().unwrap()), findings(folder, "whole"));
}

#[test]
fn jobs_and_shards_give_the_same_findings() {
    let (folder, summary) = whole();
    assert_eq!(summary["functions"], 2750);
    assert_same(&folder, &summary, &folder.run(&fuzz(&["--jobs", "3", "--json"])));

    for number in 1..=4 {
        folder.run(&fuzz(&["--jobs", "1", "--shard", &format!("{number}/4"), "--out", &format!("shard-{number}")]));
    }
    let merged = folder.run(&["merge", "shard-3", "shard-1", "shard-4", "shard-2", "--out", "all", "--json"]);
    assert_same(&folder, &summary, &merged);

    let partial = folder.run(&["merge", "shard-1", "shard-2", "--out", "some"]);
    assert!(partial.stderr.contains("chunks that no shard has"), "{partial:?}");
    assert!(!merged.stderr.contains("warning"), "{merged:?}");
    folder.run(&["merge", "shard-1", "--out", "all"]).assert_error("already holds a campaign");
    folder.run(&["fuzz", "--pass", FAULTY[2], "--count", "1", "--out", "other"]);
    folder.run(&["merge", "shard-1", "other", "--out", "mixed"]).assert_error("seed 0, not 3");
}

#[test]
fn a_campaign_resumes_after_a_kill_a_full_disk_and_a_smaller_count() {
    let (folder, summary) = whole();
    let resumed = |out| folder.run(&fuzz(&["--out", out, "--json"]));

    let mut command = folder.command(&fuzz(&["--out", "killed"]));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("found ")));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_same(&folder, &summary, &resumed("killed"));

    let blocks = folder.read("whole/journal.jsonl").len() / 2 / 512;
    folder.run_with_room(blocks, &fuzz(&["--out", "full"])).assert_error("full");
    assert_same(&folder, &summary, &resumed("full"));

    folder.run(&[&FAULTY[..5], &["--count", "1234", "--out", "short"]].concat());
    assert_same(&folder, &summary, &resumed("short"));

    let journal = folder.read("short/journal.jsonl");
    std::fs::write(folder.path("short/journal.jsonl"), journal.replacen("tally", "\0\0", 1)).unwrap();
    let report = folder.run(&["report", "short"]);
    assert!(report.status == 0 && report.stderr.contains("line 1 is damaged"), "{report:?}");
    assert_same(&folder, &summary, &resumed("short"));
    // Only the damaged chunk has run again.
    assert_eq!(folder.read("short/journal.jsonl").lines().count(), journal.lines().count() + 1);
    assert_same(&folder, &summary, &resumed("short"));
}

#[test]
fn a_folder_of_another_campaign_is_left_alone() {
    let folder = Folder::with(&[]);
    let run = |more: &[&str]| folder.run(&[&["fuzz", "--pass", "builtin:shrink", "--out", "out"], more].concat());
    assert_eq!(run(&["--count", "20"]).status, 0);
    let journal = folder.read("out/journal.jsonl");
    run(&["--count", "20", "--seed", "1"]).assert_error("seed 0, not 1");
    run(&["--count", "10"]).assert_error("more functions than --count");
    let plan = folder.read("out/campaign.json").replace("\"version\": 1", "\"version\": 9");
    std::fs::write(folder.path("out/campaign.json"), plan).unwrap();
    run(&["--count", "20"]).assert_error("has version 9");
    assert_eq!(folder.read("out/journal.jsonl"), journal);
}

#[test]
fn only_new_findings_fail_the_run() {
    let folder = Folder::with(&[("bad.txt", "# a comment\nnot an id\n")]);
    let run = |more: &[&str]| folder.run(&[&FAULTY[..5], &["--count", "700", "--json"], more].concat());
    let first = run(&["--out", "first"]);
    let ids = first.objects().into_iter().filter_map(|object| Some(format!("{} # seen\r\n", object["id"].as_str()?)));
    std::fs::write(folder.path("ids.txt"), format!("\u{feff}{}", ids.collect::<String>())).unwrap();
    assert_eq!([first.status, run(&["--known", "first"]).status, run(&["--known", "ids.txt"]).status], [1, 0, 0]);
    run(&["--known", "bad.txt"]).assert_error("bad.txt: line 2");
}

#[test]
fn an_unknown_pass_leaves_no_folder() {
    let folder = Folder::with(&[]);
    folder.run(&["fuzz", "--pass", "no-such-pass", "--mcpu", "gfx900", "--count", "1"]).assert_error("no-such-pass");
    assert!(folder.files().is_empty());
}

#[test]
fn mutants_come_from_the_given_tests() {
    let folder = Folder::with(&[("test.mir", &function("f", SUB))]);
    let run = folder.run(&[&["fuzz", "--mutate", "test.mir", "--count", "60", "--json"], &SHRINK[..]].concat());
    assert!(run.summary()["functions"] == 60 && run.summary()["verdicts"]["proved"].as_u64() > Some(0), "{run:?}");
}

#[test]
fn ctrl_c_gives_the_summary_while_solvers_are_at_work() {
    let folder = Folder::with(&[]);
    let mut command = folder.command(&[
        "fuzz",
        "--pass",
        "builtin:fold-frame-or",
        "--jobs",
        "4",
        "--count",
        "200000",
        "--out",
        "out",
    ]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| {
        std::fs::read_to_string(folder.path("out/journal.jsonl")).is_ok_and(|journal| journal.lines().count() > 8)
    });
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stdout).contains("proved"));
}

#[test]
fn time_and_ctrl_c_end_a_campaign_whose_llc_hangs() {
    let folder = Folder::with(&[("pid", "")]);
    let command = |hangs_on: &str, more: &[&str]| {
        let mut command = folder.command(&[&["fuzz", "--jobs", "1", "--llc", MOCK_LLC], &SHRINK[..], more].concat());
        command.env("HANGS_ON", hangs_on);
        command
    };
    let child = command("f1", &["--timeout", "1h"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| folder.read("pid").ends_with('\n'));
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));

    Run::of(&mut command("empty", &["--timeout", "1h", "--time", "1s"])).assert_error("on an empty function");
    // Which of the two messages it is depends on how long `llc` takes to start.
    let late = Run::of(&mut command("f1", &["--timeout", "1h", "--time", "1s"]));
    assert!(
        late.status == 2 && ["time ran out", "empty function"].iter().any(|why| late.stderr.contains(why)),
        "{late:?}"
    );
}

#[test]
fn a_second_build_of_one_release_is_not_taken_for_the_first() {
    let folder = Folder::with(&[("t.mir", &function("f", SUB))]);
    let (llc, fixed) = (folder.build("llc", MISCOMPILE.1), folder.build("fixed", ""));
    let fuzz = ["fuzz", "--mutate", "t.mir", "--count", "20", "--no-reduce", "--out", "out", "--llc", &llc];
    let fuzz = |more: &[&str]| folder.run(&[&fuzz[..], &SHRINK, more].concat());
    let run = fuzz(&["--compare", &fixed]);
    let wrong = format!("Wrong in llc {} (", super::llc().release());
    assert!(run.status == 1 && run.stdout.contains(&wrong) && run.stdout.contains("). Right in ./fixed ("), "{run:?}");
    assert_eq!(fuzz(&[]).status, 1);
    folder.build("llc", "");
    fuzz(&[]).assert_error("another build of llc");
}

#[test]
fn merging_the_first_shards_says_that_the_last_is_missing() {
    let folder = Folder::with(&[]);
    // A campaign over several CPUs starts with chunks of 100.
    for (shard, out) in [("0/3", "a"), ("1/3", "b")] {
        folder.run(&["fuzz", "--pass", "builtin:shrink", "--count", "300", "--shard", shard, "--out", out]);
    }
    let check = |out| {
        let run = folder.run(&["merge", "a", "b", "--out", out]);
        assert!(run.status == 0 && run.stderr.contains("chunks that no shard has: 1."), "{run:?}");
    };
    check("with-count");
    for plan in ["a/campaign.json", "b/campaign.json"] {
        std::fs::write(folder.path(plan), folder.read(plan).replace("\"count\": 300", "\"count\": null")).unwrap();
    }
    check("without");
}

#[test]
fn a_campaign_on_ir_repeats_in_shards_and_its_findings_fail_under_prove() {
    if llc().release() != 22 {
        return;
    }
    let right = "define i32 @right(i32 %x) {\n  %y = xor i32 %x, 5\n  ret i32 %y\n}\n";
    let rights: String = (0..15).map(|at| right.replace("right", &format!("right{at}"))).collect();
    let folder = Folder::with(&[("in.ll", &(rights + super::findings::BALLOT))]);
    let fuzz = |more: &[&str]| {
        let own = ["fuzz", "--ir", "--mutate", "in.ll", "--mcpu", "gfx900", "--count", "110", "--resource-limit", "1"];
        folder.run(&[&own, more, &["--json", "--", "-O2"]].concat())
    };
    let whole = fuzz(&["--out", "whole", "--jobs", "2"]);
    let finding = whole.objects().remove(0);
    assert_eq!((&finding["pass"], &finding["stage"]), (&"amdgpu-isel".into(), &"selection".into()), "{whole:?}");
    let proved = folder.run(&["prove", finding["file"].as_str().unwrap(), "--mcpu", "gfx900", "--json", "--", "-O2"]);
    assert_eq!(proved.verdicts(), ["refuted"]);

    for shard in ["1", "2"] {
        assert_eq!(fuzz(&["--out", shard, "--shard", &format!("{shard}/2"), "--known", "whole"]).status, 0);
    }
    assert_same(&folder, &whole.summary(), &folder.run(&["merge", "1", "2", "--out", "all", "--json"]));
    assert_same(&folder, &whole.summary(), &fuzz(&["--out", "all"]));
    folder.run(&[&FAULTY[..], &["--out", "all"]].concat()).assert_error("holds a campaign with");
}

#[test]
fn a_known_id_hides_no_other_bug_in_the_same_rewrite() {
    let folder = Folder::with(&[]);
    let fuzz = |name: &str, script: &str, known: &[&str]| {
        let own = ["fuzz", "--llc", &folder.build(name, script), "--count", "600", "--json"];
        let run = folder.run(&[&own[..], &SHRINK, known].concat());
        let is_ours = |object: &Value| object["cause"].as_str().is_some_and(|cause| cause.starts_with("re-encoded ("));
        run.objects().into_iter().find(is_ours).unwrap_or_else(|| panic!("{run:?}"))
    };
    let (first, second) = ("s/V_XOR_B32_e32/V_OR_B32_e32/", "s/V_AND_B32_e32/V_OR_B32_e32/");
    let id = fuzz("first", first, &[])["id"].as_str().unwrap().to_owned();
    std::fs::write(folder.path("own.txt"), &id).unwrap();
    assert_eq!(fuzz("first", first, &["--known", "own.txt"])["known"], true);
    assert_eq!(fuzz("second", second, &["--known", "own.txt"])["known"], false);
    std::fs::write(folder.path("old.txt"), id.rsplit_once('-').unwrap().0).unwrap();
    assert_eq!(fuzz("first", first, &["--known", "old.txt"])["known"], true);
}

#[test]
fn llc_reads_what_gen_prints() {
    let folder = Folder::with(&[]);
    let mir = |pass| (vec!["--pass", pass], vec!["-x=mir", "-run-pass=none"]);
    for (own, flags) in [mir("si-wqm"), mir("greedy,virtregrewriter"), (vec!["--ir"], vec!["-O0"])] {
        let release = llc().release().to_string();
        let printed =
            folder.run(&[&["gen", "--mcpu", "gfx900", "--count", "5", "--release", &release], &own[..]].concat());
        std::fs::write(folder.path("in"), printed.stdout).unwrap();
        let mut command = Command::new(llc().path());
        let run = Run::of(command.args(["-mtriple=amdgcn", "-mcpu=gfx900", "-o=-"]).args(flags).arg(folder.path("in")));
        assert!(llc().release() < 22 || run.status == 0 && run.stdout.contains("f5"), "{run:?}");
    }
}

/// A rule that doubts what a real pass makes costs no verdict test, and shows only here.
#[test]
fn few_outputs_of_each_default_pass_get_no_verdict() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let folder = Folder::with(&[]);
    folder.run(&["fuzz", "--count", "2000", "--no-reduce", "--out", "all"]);
    let ledger = waveproof_harness::campaign::read_ledger(&folder.path("all")).unwrap();
    assert_eq!(ledger.passes.len(), 20);
    for (pass, tally) in &ledger.passes {
        assert!(tally.undecided.values().sum::<u64>() * 100 <= 7 * tally.functions(), "{pass}: {:?}", tally.undecided);
    }
}
