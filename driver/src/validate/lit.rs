//! The directives of a lit test, and the conditions in `XFAIL:` and `UNSUPPORTED:`.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex_lite::Regex;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(RUN:|XFAIL:|UNSUPPORTED:|END\.)(.*)").expect("a valid pattern"));
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:[-+=.\w]|\{\{.+?\}\})+|&&|\|\||\S").expect("a valid pattern"));

/// Parentheses nest at most this deep.
const DEPTH: usize = 32;

/// A directive, with the lines that continue it.
pub(super) struct Directive {
    pub line: u32,
    pub keyword: String,
    pub text: String,
    pub is_finished: bool,
}

/// Those before `END.`.
pub(super) fn directives(text: &str) -> Vec<Directive> {
    let mut found: Vec<Directive> = Vec::new();
    let may_hold_one = |line: &str| ["RUN:", "XFAIL:", "UNSUPPORTED:", "END."].iter().any(|word| line.contains(word));
    for (text, line) in text.lines().zip(1..).filter(|(text, _)| may_hold_one(text)) {
        let Some((_, [keyword, rest])) = DIRECTIVE.captures(text).map(|found| found.extract()) else { continue };
        let rest = rest.trim_end();
        let (part, is_finished) = rest.strip_suffix('\\').map_or((rest, true), |part| (part, false));
        match found.iter_mut().rfind(|open| open.keyword == keyword).filter(|open| !open.is_finished) {
            _ if keyword == "END." && rest.is_empty() => break,
            Some(open) => (open.text, open.is_finished) = (format!("{}{part}", open.text), is_finished),
            None => found.push(Directive { line, keyword: keyword.to_owned(), text: part.to_owned(), is_finished }),
        }
    }
    found
}

/// The features that lit would give this build of `llc`, as far as `--version` shows them. Any other is absent.
pub(super) struct Features(Vec<String>);

impl Features {
    pub fn of(banner: &str) -> Features {
        let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
        let mut names = vec!["true".to_owned(), "amdgpu-registered-target".to_owned(), format!("system-{system}")];
        names.extend(banner.contains("with assertions").then(|| "asserts".to_owned()));
        let triple = banner.lines().find_map(|line| line.trim().strip_prefix("Default target:"));
        names.push(format!("target={}", triple.unwrap_or_default().trim()));
        Features(names)
    }

    /// Whether any condition of a list with commas holds. `None` if the list is malformed.
    pub fn meet(&self, list: &str) -> Option<bool> {
        let holds = |condition: &str| {
            let mut tokens = TOKEN.find_iter(condition).map(|token| token.as_str()).peekable();
            self.any(&mut tokens, 0).filter(|_| tokens.next().is_none())
        };
        let mut conditions = list.split(',').filter(|condition| !condition.trim().is_empty());
        conditions.try_fold(false, |any, condition| Some(any | holds(condition)?))
    }

    fn any<'t>(&self, tokens: &mut Peekable<impl Iterator<Item = &'t str>>, depth: usize) -> Option<bool> {
        let (mut any, mut all) = (false, self.term(tokens, depth)?);
        while let Some(operator) = tokens.next_if(|token| matches!(*token, "&&" | "||")) {
            let next = self.term(tokens, depth)?;
            (any, all) = if operator == "&&" { (any, all && next) } else { (any || all, next) };
        }
        Some(any || all)
    }

    fn term<'t>(&self, tokens: &mut Peekable<impl Iterator<Item = &'t str>>, depth: usize) -> Option<bool> {
        match tokens.next().filter(|_| depth < DEPTH)? {
            "*" => Some(true),
            "!" => self.term(tokens, depth + 1).map(|holds| !holds),
            "(" => self.any(tokens, depth + 1).filter(|_| tokens.next() == Some(")")),
            ")" | "&&" | "||" => None,
            name => self.has(name),
        }
    }

    /// What stands in double braces is a pattern.
    fn has(&self, name: &str) -> Option<bool> {
        let part = |part: &str| match part.split_once("}}") {
            Some((pattern, plain)) => format!("(?:{pattern}){}", regex_lite::escape(plain)),
            None => regex_lite::escape(part),
        };
        let pattern = Regex::new(&format!("^{}$", name.split("{{").map(part).collect::<String>())).ok()?;
        Some(self.0.iter().any(|feature| pattern.is_match(feature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_follow_the_build() {
        let features = Features::of("  Optimized build with assertions.\n  Default target: x86_64-pc-linux-gnu\n");
        for list in ["*", "expensive_checks, *", "true", "target={{.*}}", "target={{.*-linux.*}} && !(a || !asserts)"] {
            assert_eq!(features.meet(list), Some(true), "{list}");
        }
        for list in ["", "expensive_checks", "!asserts, target=x86_64", "true && a || b"] {
            assert_eq!(features.meet(list), Some(false), "{list}");
        }
        for list in ["(true", "a b", "a &&", "target={{(}}"] {
            assert_eq!(features.meet(list), None, "{list}");
        }
    }
}
