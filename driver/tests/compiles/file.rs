//! Reads a test file. Its cases stand before the definitions that they are about, and check the last function of those:
//!
//! ```text
//! ; proved
//! ; unknown on gfx803 gfx1030: a part of the JSON result
//! ;   source: align 1 => align 4
//! define i32 @load(ptr addrspace(1) %p) {
//! ```
//!
//! A case is for the `; llc:` lines that have one of the words after `on`, or else for the first. Its edits replace
//! every occurrence, in which `\n` is a line break.
//!
//! | Edit | Changes |
//! |---|---|
//! | `source: OLD => NEW` | The IR that is compiled |
//! | `ir: OLD => NEW` | The IR that the code is held against |
//! | `both: OLD => NEW` | Both of these |
//! | `code: OLD => NEW` | The function's MIR |
//! | `drop: TEXT` | The same, whose lines with that text go |

use regex_lite::{Captures, Regex};
use waveproof_mir::Source;
use waveproof_refine::Verdict;

pub struct Case<'t> {
    pub line: usize,
    pub verdict: Verdict,
    pub expected: &'t str,
    /// Its name in the batch.
    pub function: String,
    targets: Vec<&'t str>,
    /// The kind and the text of each.
    edits: Vec<(&'t str, &'t str)>,
}

/// The cases of one `; llc:` line. Each variant of some definitions has names of its own, so two modules hold them all.
pub struct Batch<'t> {
    pub ir: String,
    pub source: String,
    pub cases: Vec<Case<'t>>,
}

pub fn llc_lines(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.strip_prefix("; llc: ")).collect()
}

impl<'t> Case<'t> {
    fn read(line: usize, text: &'t str) -> Option<Case<'t>> {
        let text = text.strip_prefix("; ")?;
        let (head, expected) = text.split_once(": ").unwrap_or((text, ""));
        let (verdict, targets) = head.split_once(" on ").unwrap_or((head, ""));
        let (verdict, targets) = (serde_json::from_value(verdict.into()).ok()?, targets.split_whitespace().collect());
        Some(Case { line, verdict, expected, function: String::new(), targets, edits: Vec::new() })
    }

    pub fn altered(&self, code: &str) -> Result<String, String> {
        self.edited(code, ["code", "drop"])
    }

    fn edited(&self, text: &str, kinds: [&str; 2]) -> Result<String, String> {
        let apply = |text: String, &(kind, edit): &(&str, &str)| {
            let edit = edit.replace("\\n", "\n");
            let (old, new) = edit.split_once(" =>").unwrap_or((&edit, ""));
            match kind {
                _ if !text.contains(old) => Err(format!("line {}: there is no `{old}`", self.line)),
                "drop" => Ok(text.split_inclusive('\n').filter(|line| !line.contains(old)).collect()),
                _ => Ok(text.replace(old, new.strip_prefix(' ').unwrap_or(new))),
            }
        };
        self.edits.iter().filter(|(kind, _)| kinds.contains(kind)).try_fold(text.to_owned(), apply)
    }
}

/// Each run of cases, with the IR behind it. The first has no cases, and all may use its IR.
fn groups(text: &str) -> Result<Vec<(Vec<Case<'_>>, String)>, String> {
    let mut groups = vec![(Vec::<Case>::new(), String::from("\n"))];
    for (line, number) in text.lines().zip(1..) {
        let (cases, ir) = groups.last_mut().expect("there is a first");
        if let Some(edit) = line.strip_prefix(";   ") {
            let edit =
                edit.split_once(": ").filter(|(kind, _)| ["source", "ir", "both", "code", "drop"].contains(kind));
            let (case, edit) = cases.last_mut().zip(edit).ok_or(format!("line {number}: no edit of a case"))?;
            case.edits.push(edit);
        } else if let Some(case) = Case::read(number, line) {
            if ir.is_empty() { cases.push(case) } else { groups.push((vec![case], String::new())) }
        } else if !line.starts_with(';') {
            ir.extend([line, "\n"]);
        } else if line.starts_with("; ") && line[2..].starts_with(char::is_lowercase) && !line.starts_with("; llc: ") {
            return Err(format!("line {number}: neither a case nor a sentence"));
        }
    }
    Ok(groups)
}

impl<'t> Batch<'t> {
    pub fn read(text: &'t str, llc_line: &str) -> Result<Batch<'t>, String> {
        let [defined, symbol] =
            [r"(?m)^(?:de[^@\n]*)?(@[\w.]+)", r"@[\w.]+"].map(|it| Regex::new(it).expect("it is valid"));
        let numbered = |ir: &str, number: usize| {
            let own = Vec::from_iter(defined.captures_iter(ir).map(|found| found[1].to_owned()));
            let rename = |name: &Captures| match own.iter().any(|it| *it == name[0]) {
                true => format!("{}.{number}", &name[0]),
                false => name[0].to_owned(),
            };
            symbol.replace_all(ir, rename).into_owned()
        };
        let (lines, mut groups) = (llc_lines(text), groups(text)?.into_iter());
        let (_, shared) = groups.next().expect("there is a first");
        let (mut batch, mut variants) = (Batch { ir: shared.clone(), source: shared, cases: Vec::new() }, Vec::new());
        for (cases, ir) in groups {
            for mut case in cases {
                if let Some(word) = case.targets.iter().find(|word| !lines.iter().any(|line| line.contains(**word))) {
                    return Err(format!("line {}: no `; llc:` line has `{word}`", case.line));
                } else if !(case.targets.iter().any(|word| llc_line.contains(word))
                    || (case.targets.is_empty() && llc_line == lines[0]))
                {
                    continue;
                }
                let variant = [case.edited(&ir, ["ir", "both"])?, case.edited(&ir, ["source", "both"])?];
                let number = variants.iter().position(|known| *known == variant).unwrap_or(variants.len());
                let [ir, source] = variant.each_ref().map(|ir| numbered(ir, number));
                case.function = Source::defined_in(&ir).pop().ok_or(format!("line {}: no function", case.line))?;
                if number == variants.len() {
                    variants.push(variant);
                    batch.ir += &ir;
                    batch.source += &source;
                }
                batch.cases.push(case);
            }
        }
        Ok(batch)
    }
}
