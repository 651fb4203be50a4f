//! What a module's LLVM IR says of its symbols: which the loader may replace, and which a function may come to use.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::alias::name_length;

#[derive(Debug, Default)]
pub struct Linkage {
    preemptible: FxHashSet<String>,
    /// The symbols in the body of each function.
    named: FxHashMap<String, FxHashSet<String>>,
    /// The functions that call through a pointer, and the symbols whose addresses are taken.
    indirect_callers: FxHashSet<String>,
    taken: FxHashSet<String>,
}

/// Each symbol in `line`, with its `@`, and the text after it.
fn symbols(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.match_indices('@').map(|(at, _)| line[at..].split_at(1 + name_length(&line[at + 1..])))
}

fn bare(symbol: &str) -> &str {
    symbol.trim_start_matches('@').trim_matches('"')
}

/// `head` holds the words that give the linkage and the visibility.
fn is_preemptible(head: &str) -> bool {
    let has = |words: &[&str]| head.split(' ').any(|word| words.contains(&word));
    !has(&["dso_local", "private", "internal"]) && (has(&["extern_weak"]) || !has(&["hidden", "protected"]))
}

impl Linkage {
    pub(crate) fn read(text: &str) -> Linkage {
        let (mut linkage, mut function) = (Linkage::default(), None);
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with([';', '!'])) {
            let mut found = symbols(line);
            if line.starts_with("define ") || line.starts_with("declare ") || line.starts_with('@') {
                let Some((name, rest)) = found.next() else { continue };
                let head = if line.starts_with('@') { rest.split(['"', '@']).next() } else { line.split('@').next() };
                linkage.preemptible.extend(head.filter(|head| is_preemptible(head)).map(|_| name.to_owned()));
                function = line.starts_with("define ").then(|| bare(name));
            } else if let Some(function) = function {
                linkage.named.entry(function.into()).or_default().extend(symbols(line).map(|(name, _)| name.into()));
                let has = |word| line.split(' ').any(|own| own == word);
                if has("call") && !has("asm") && !symbols(line).any(|(_, rest)| rest.starts_with('(')) {
                    linkage.indirect_callers.insert(function.into());
                }
            }
            if !line.starts_with("@llvm.") {
                linkage.taken.extend(found.filter(|(_, rest)| !rest.starts_with('(')).map(|(name, _)| name.into()));
            }
        }
        linkage
    }

    /// Whether the symbol may be another object's, whose address only the GOT holds. By its name with the `@`.
    pub fn is_preemptible(&self, symbol: &str) -> bool {
        self.preemptible.contains(symbol)
    }

    /// The symbols that `function` names, or that a function of the module does which it may call.
    pub fn in_reach<'l>(&'l self, function: &'l str) -> FxHashSet<&'l str> {
        let (mut reached, mut pending) = (FxHashSet::default(), vec![function]);
        while let Some(function) = pending.pop() {
            let targets = self.taken.iter().filter(|symbol| self.named.contains_key(bare(symbol)));
            let targets = self.indirect_callers.contains(function).then_some(targets).into_iter().flatten();
            let all = self.named.get(function).into_iter().flatten().chain(targets).map(String::as_str);
            pending.extend(all.filter(|symbol| reached.insert(*symbol)).map(bare));
        }
        reached
    }
}
