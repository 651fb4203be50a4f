//! One self-contained page, with no script and nothing to fetch. The templates escape all text.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use waveproof_refine::{Counterexample, TraceStep, Verdict};

use super::filter::Filters;
use super::{
    Change, NOT_ON_A_GPU, NOT_REACHED, UNDEFINED_DIGITS, complaint, diff, difference, has_diff, has_undefined_digits,
    heading, lit, releases, reliance, sides, title,
};
use crate::campaign::Ledger;
use crate::finding::{Finding, count_kinds};

pub(super) fn page(findings: &[&Finding], ledger: Option<&Ledger>) -> String {
    let filters = Filters::of(findings);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "waveproof report" }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(filters.style())) }
            }
            body {
                h1 { "waveproof report" }
                p {
                    @if let Some(ledger) = ledger {
                        (ledger.total().functions()) " functions in " (duration(ledger.seconds)) ". "
                    }
                    "Findings: " (count_kinds(findings.iter().copied())) "."
                }
                @if let Some(ledger) = ledger {
                    h2 { "Verdicts by pass" }
                    (verdicts(ledger))
                    @if !ledger.groups.is_empty() {
                        h2 { "Findings over time" }
                        (timeline(ledger))
                    }
                }
                @if !findings.is_empty() {
                    h2 { "Findings" }
                    (filters.form())
                    (index(findings, &filters))
                    @for (at, finding) in findings.iter().enumerate() { (article(at, finding, &filters)) }
                }
            }
        }
    };
    page.into_string()
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn colour(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Unchanged => "unchanged",
        _ if verdict.is_accepted() => "accepted",
        _ if verdict.is_alarm() => "alarm",
        _ => "undecided",
    }
}

fn verdicts(ledger: &Ledger) -> Markup {
    let columns: BTreeSet<Verdict> = ledger.total().verdicts.into_keys().collect();
    // The rows of a campaign on IR are command lines, of which several may show one finding.
    let has_passes = !ledger.passes.keys().any(|pass| pass.starts_with("llc "));
    html! {
        div.wide { table {
            tr {
                th { "pass" } th {}
                @for verdict in &columns { th.number { (verdict.name()) } }
                th.number { @if has_passes { "findings" } }
            }
            @for (pass, tally) in &ledger.passes {
                tr {
                    td { code { (pass) } }
                    td { div.bar {
                        @for (verdict, count) in &tally.verdicts {
                            i class=(colour(*verdict)) style={ "flex:" (count) } title={ (count) " " (verdict.name()) } {}
                        }
                    } }
                    @for verdict in &columns { td.number { (tally.verdicts.get(verdict).unwrap_or(&0)) } }
                    td.number { @if has_passes { (ledger.groups.iter().filter(|group| group.finding.record.pass == *pass).count()) } }
                }
            }
        } }
        p.faint {
            i.key.accepted {} "proved" i.key.alarm {} "wrong" i.key.undecided {} "undecided"
            i.key.unchanged {} "unchanged"
        }
    }
}

fn timeline(ledger: &Ledger) -> Markup {
    let (left, right, top, bottom) = (40.0, 990.0, 12.0, 180.0);
    let x = |seconds: f64| (left + (right - left) * seconds / ledger.seconds.max(1e-9)).round();
    let y = |count: usize| (bottom - (bottom - top) * count as f64 / ledger.groups.len() as f64).round();
    let points = || ledger.groups.iter().enumerate().map(|(at, group)| (x(group.seconds), y(at + 1), group));
    let steps: String = points().map(|(x, y, _)| format!("H{x}V{y}")).collect();
    html! {
        svg viewBox="0 0 1000 205" role="img" aria-label="Distinct findings against time" {
            path d={ "M" (left) " " (top) "V" (bottom) "H" (right) } {}
            path.curve d={ "M" (left) " " (bottom) (steps) "H" (right) } {}
            @for (x, y, group) in points() {
                circle cx=(x) cy=(y) r="3" { title { (duration(group.seconds)) ": " (heading(&group.finding)) } }
            }
            text x=(left - 8.0) y=(top + 4.0) text-anchor="end" { (ledger.groups.len()) }
            text x=(left - 8.0) y=(bottom + 4.0) text-anchor="end" { "0" }
            text x=((left + right) / 2.0) y="200" text-anchor="middle" { (duration(ledger.seconds / 2.0)) }
            text x=(right) y="200" text-anchor="end" { (duration(ledger.seconds)) }
        }
    }
}

fn index(findings: &[&Finding], filters: &Filters) -> Markup {
    html! {
        div.wide { table {
            tr { th { "pass" } th { "what goes wrong" } th { "kind" } th { "input" } th { "CPU" } }
            @for (at, finding) in findings.iter().enumerate() {
                tr data-tags=(filters.tags(finding)) {
                    td { code { (finding.record.pass) } }
                    td.wrap { a href={ "#finding-" (at + 1) } { (title(finding)) } }
                    td { (finding.kind().name()) }
                    td { @if finding.input.is_some() { "IR" } @else { "MIR" } }
                    td { (finding.cpu()) }
                }
            }
        } }
    }
}

fn article(at: usize, finding: &Finding, filters: &Filters) -> Markup {
    let record = &finding.record;
    html! {
        article id={ "finding-" (at + 1) } data-tags=(filters.tags(finding)) {
            h3 { (heading(finding)) }
            p.faint {
                code { (record.id) } " · " (finding.kind().name()) " · " (finding.cpu())
                @if record.hits > 1 { " · met " (record.hits) " times" }
                @if let Some(releases) = releases(finding) { " · " (releases) }
            }
            @if let Some(reason) = complaint(finding) { p { "Reason: " (reason) } }
            @for text in [&finding.input, &finding.assembly, &finding.backtrace].into_iter().flatten() {
                pre { span { (text) } }
            }
            @if has_diff(finding) || !finding.is_from_ir() {
                details open[!finding.is_from_ir()] {
                    summary { "What the pass does" }
                    pre {
                        @for (change, line) in diff(finding) {
                            span.removed[change == Change::Removed].added[change == Change::Added] { (change.sign()) (line) }
                        }
                    }
                }
            }
            @if let Some(example) = &record.outcome.counterexample { (counterexample(finding, example)) }
            @for relied in &record.outcome.relies_on { p { b { "This may be disputed. " } (reliance(*relied)) } }
            @match lit::test(finding) {
                Some(test) => details { summary { "Reproducer, as a lit test" } pre { span { (test.text) } } },
                None => details { summary { "Reproducer" } pre { span { (finding.before) } } },
            }
            p.faint { @if finding.input.is_none() { (NOT_REACHED) " " } (NOT_ON_A_GPU) }
        }
    }
}

fn counterexample(finding: &Finding, example: &Counterexample) -> Markup {
    let lanes = &example.difference;
    let state = |lane: u32| match lane {
        _ if lanes.differing_lanes.contains(&lane) => "differs",
        _ if lanes.active_lanes.contains(&lane) => "agrees",
        _ => "inactive",
    };
    html! {
        p {
            "With " @for input in &example.inputs { code { (input.name) " = " (input.value) } ", " }
            @if example.inputs.is_empty() { "every input 0:" } @else { "and all other inputs 0:" }
        }
        p { b { (difference(finding, lanes)) } }
        @if has_undefined_digits(example) { p.faint { (UNDEFINED_DIGITS.replace('`', "")) } }
        @if !lanes.differing_lanes.is_empty() {
            div.lanes {
                @for lane in 0..example.wave_size.min(64) {
                    i class=(state(lane)) title={ "lane " (lane) ": " (state(lane)) } { (lane) }
                }
            }
            p.faint { "Lanes:" i.key.differs {} "differs" i.key.agrees {} "agrees" i.key {} "inactive" }
        }
        details {
            summary { "The result of each instruction" }
            div.wide { table { (trace(sides(finding)[0], &example.before)) (trace(sides(finding)[1], &example.after)) } }
        }
    }
}

fn trace(side: &str, steps: &[TraceStep]) -> Markup {
    html! {
        tr { th colspan="2" { (side) } }
        @for step in steps {
            tr {
                td.wrap { code { (step.instruction) } }
                td { @for result in &step.results { div { code { (result.name) " = " (result.value) } } } }
            }
        }
    }
}
