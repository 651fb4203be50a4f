//! The buttons that narrow the page down. They work by style rules, so the page needs no script.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::stage;
use crate::finding::{Finding, Stage};

const FACETS: [&str; 4] = ["stage", "kind", "wrong in", "input"];

/// A facet, by its index, and one of its values.
type Choice = (usize, String);

/// Each has a button, whose ID is `f` and its index.
pub(super) struct Filters(Vec<Choice>);

fn choices(finding: &Finding) -> Vec<Choice> {
    let record = &finding.record;
    let releases =
        record.releases.iter().filter(|(_, verdict)| verdict.is_alarm()).map(|(it, _)| format!("llc {}", it.0));
    let builds = record.builds.iter().filter(|build| build.verdict.is_alarm()).map(|build| build.llc.clone());
    let input = if finding.input.is_some() { "IR" } else { "only MIR" };
    let single = [(0, stage(finding).map_or("unknown", Stage::name)), (1, finding.kind().name()), (3, input)];
    let single = single.map(|(facet, value)| (facet, value.to_owned()));
    single.into_iter().chain(releases.chain(builds).map(|build| (2, build))).collect()
}

impl Filters {
    pub fn of(findings: &[&Finding]) -> Filters {
        Filters(findings.iter().flat_map(|finding| choices(finding)).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The IDs of the buttons that leave `finding` on the page.
    pub fn tags(&self, finding: &Finding) -> String {
        let indices = choices(finding).into_iter().filter_map(|choice| self.0.binary_search(&choice).ok());
        indices.map(|at| format!("f{at}")).collect::<Vec<_>>().join(" ")
    }

    pub fn style(&self) -> String {
        let rule = |at| format!("body:has(#f{at}:checked) [data-tags]:not([data-tags~=f{at}]) {{ display: none; }}\n");
        (0..self.0.len()).map(rule).collect()
    }

    pub fn form(&self) -> Markup {
        html! {
            @for (facet, name) in FACETS.iter().enumerate().filter(|(facet, _)| self.0.iter().any(|it| it.0 == *facet)) {
                fieldset aria-label=(name) {
                    b { (name) }
                    label { input type="radio" name=(name) checked; " any" }
                    @for (at, (_, value)) in self.0.iter().enumerate().filter(|(_, choice)| choice.0 == facet) {
                        label { input type="radio" name=(name) id={ "f" (at) }; " " (value) }
                    }
                }
            }
        }
    }
}
