//! What `validate` has found so far: counted, shown, and kept for the baseline and JUnit.

use waveproof_driver::explain::explain;
use waveproof_driver::junit::{Case, Status};
use waveproof_driver::record::{Record, Summary};
use waveproof_driver::validate::{Baseline, Change, Checked, FileReport};
use waveproof_refine::Verdict;

use crate::output::{Output, setting};
use crate::tables::Tables;

/// What `--against` found.
#[derive(Default)]
pub(super) struct Patch {
    broken: u64,
    fixed: u64,
    /// The new build has no verdict.
    open: u64,
    /// Both builds have the same alarm.
    still_wrong: u64,
    pub identical: u64,
}

impl Patch {
    /// Counts a function, and says what to tell of it.
    fn add(&mut self, change: Change, verdict: Verdict) -> Option<&'static str> {
        let (count, news) = match change {
            Change::Broken => (&mut self.broken, "broken by the patch"),
            Change::Fixed => (&mut self.fixed, "fixed by the patch"),
            Change::Same if verdict.is_alarm() => (&mut self.still_wrong, "wrong with and without the patch"),
            Change::Same if verdict.is_accepted() => return None,
            Change::Same => (&mut self.open, "changed by the patch, and left open"),
        };
        *count += 1;
        Some(news)
    }

    pub fn print(&self, output: &mut Output) {
        let Patch { broken, fixed, open, still_wrong, identical } = *self;
        output.text(format_args!(
            "The builds differ on {} of {} functions: {broken} broken, {fixed} fixed, {still_wrong} wrong in both, \
             {open} left open",
            output.summary.functions,
            output.summary.functions + identical,
        ));
        let counts = [("broken", broken), ("fixed", fixed), ("open", open), ("identical", identical)];
        output.summary.extra.extend(counts.map(|(name, count)| (name.to_owned(), count.into())));
    }
}

#[derive(Default)]
pub(super) struct Results {
    pub known: Baseline,
    pub known_count: u64,
    pub verbose: bool,
    pub keeps_cases: bool,
    /// Of the records that the baseline does not list, without the alarms that the older build has too.
    pub new: Summary,
    pub all: Baseline,
    pub cases: Vec<Case>,
    pub tables: Tables,
    pub patch: Patch,
}

impl Results {
    pub fn add(&mut self, report: FileReport, output: &mut Output) {
        self.patch.identical += report.identical;
        for skipped in report.skipped {
            output.object(&skipped);
            if self.verbose {
                output.text(format_args!("{:11} {}:{}: {}", "skipped", skipped.file, skipped.line, skipped.reason));
            }
            self.tables.skip(skipped.reason);
        }
        for mut checked in report.checked {
            let (verdict, is_known) = (checked.record.outcome.verdict, self.known.knows(&checked.record));
            let is_old_alarm = verdict.is_alarm() && checked.change() == Some(Change::Same);
            let news = checked.change().and_then(|change| self.patch.add(change, verdict));
            if is_known {
                checked.record = checked.record.with("known", true);
                self.known_count += 1;
            } else if !is_old_alarm {
                self.new.add(verdict);
            }
            let is_new_alarm = verdict.is_alarm() && !is_known && !is_old_alarm;
            output.count(&checked.record);
            if is_new_alarm || self.verbose || news.is_some() {
                output.show(&checked.record, None);
                news.inspect(|news| output.text(format_args!("{:12}{news}", "")));
            }
            if is_new_alarm && !output.json {
                output.text(format_args!("\n{}", explanation(&checked, true)));
            }
            self.all.add(&checked.record);
            if self.keeps_cases {
                self.cases.push(case(&checked, is_new_alarm));
            }
            checked.record.pass.get_or_insert_with(|| "(whole compile)".to_owned());
            self.tables.add(&checked.record);
        }
    }
}

pub fn explanation(Checked { record, before, after, story, .. }: &Checked, color: bool) -> String {
    if let Some(story) = story {
        return if color { story.clone() } else { anstream::adapter::strip_str(story).to_string() };
    }
    let text = before.as_ref().map_or(String::new(), |before| explain(before, after.as_ref(), &record.outcome, color));
    if record.extra.contains_key("strengthened") {
        format!("  Strengthened: inputs were defined and uses added before the pass ran.\n\n{text}")
    } else {
        text
    }
}

fn case(checked: &Checked, is_new_alarm: bool) -> Case {
    let Record { file, function, outcome, .. } = &checked.record;
    let message =
        [Some(outcome.verdict.name()), outcome.reason.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(": ");
    let (status, detail) = match outcome.verdict {
        _ if is_new_alarm => (Status::Failed(message), explanation(checked, false)),
        Verdict::Proved | Verdict::Bounded | Verdict::Unchanged => (Status::Passed, String::new()),
        _ => (Status::Skipped(message), String::new()),
    };
    Case { suite: file.clone(), name: format!("{function} [{}]", setting(&checked.record)), status, detail }
}
