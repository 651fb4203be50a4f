//! What version 0.1.0 wrote still opens. The files in `released/` are never to be made anew.

use super::*;

const FUZZ: [&str; 7] = ["fuzz", "--pass", "builtin:shrink+ignores-clamp", "--mcpu", "gfx900", "--seed", "3"];

fn released() -> Folder {
    let (folder, source) = (Folder::with(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/released/."));
    assert!(Command::new("cp").args(["-R", source]).arg(folder.path("")).status().unwrap().success());
    folder
}

#[test]
fn a_campaign_is_reported_replayed_merged_and_extended() {
    let folder = released();
    let report = folder.run(&["report", "campaign", "--json"]);
    assert!(report.status == 0 && report.summary()["findings"].as_u64() > Some(0), "{report:?}");
    assert_eq!(folder.run(&["replay", "campaign"]).status, 0);

    for (known, out) in [("known.txt", "one"), ("campaign", "two")] {
        let merged = folder.run(&["merge", "campaign", "--known", known, "--out", out, "--json"]);
        assert_eq!((merged.status, &merged.summary()["functions"]), (0, &1000.into()), "{merged:?}");
        assert_eq!(merged.summary()["findings"], report.summary()["findings"]);
    }

    let journal = folder.read("campaign/journal.jsonl");
    let extended = folder.run(&[&FUZZ[..], &["--count", "1050", "--out", "campaign", "--json"]].concat());
    assert_eq!((extended.status, &extended.summary()["functions"]), (1, &1050.into()), "{extended:?}");
    assert!(extended.stderr.contains("generator") && folder.read("campaign/journal.jsonl").starts_with(&journal));
}

#[test]
fn a_baseline_still_lists_its_alarm() {
    let validate =
        ["validate", "add.mir", "--pass", FUZZ[2], "--mcpu", "gfx900", "--baseline", "baseline.json", "--json"];
    let run = released().run(&validate);
    assert_eq!((run.status, run.verdicts()), (0, vec!["refuted".into()]), "{run:?}");
}
