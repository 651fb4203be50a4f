//! Whether the IR says more of a function than a counterexample between two machine functions keeps to.
//!
//! Attributes and metadata count unless they are listed here. The flags and undefined behaviour of single instructions do
//! not: nothing ties those to a machine instruction.

use rustc_hash::FxHashMap;

use crate::alias::{fields, name_length};
use crate::facts::Argument;
use crate::limits::{self, Limit};

#[derive(Debug, Default)]
pub struct Hints {
    /// Of its own runs.
    pub says_more: bool,
    /// Of a call of it. Its body does not count: functions are checked one at a time.
    pub tells_callers: bool,
    /// How many of its loads have a `!range`. A memory operand may have lost that.
    pub ranges: usize,
    /// For each pointer, the metadata by which its accesses are kept apart from others.
    pub notes: FxHashMap<String, Vec<&'static str>>,
    /// For the work-item IDs and then the work-group IDs: the least count that a `range` gives.
    pub counts: [Option<u64>; 6],
    /// What holds of the dwords of a kernel's arguments, by their offsets.
    pub arguments: Vec<(u64, Limit)>,
}

/// Types, constants, linkage, and attributes that rule out no value and that a replay need not heed.
const PLAIN: &str = "define declare call tail musttail notail asm sideeffect alignstack void ptr addrspace half bfloat \
    float double x metadata token null true false undef poison zeroinitializer splat getelementptr inbounds nuw \
    addrspacecast to private internal weak weak_odr linkonce linkonce_odr external extern_weak hidden protected dso_local \
    unnamed_addr local_unnamed_addr comdat section ccc fastcc coldcc spir_kernel spir_func noundef inreg zeroext signext \
    noalias readonly nofree nounwind convergent mustprogress norecurse nosync willreturn nocallback speculatable noinline \
    alwaysinline inlinehint optnone optsize minsize cold hot strictfp uwtable nomerge noduplicate nobuiltin naked \
    null_pointer_is_valid memory argmem inaccessiblemem errnomem read write readwrite none \
    fast nnan ninf nsz arcp contract afn reassoc";
/// What a function says of its own use of an argument.
const USES: &str = "captures nocapture address address_is_null provenance read_provenance ret writeonly readnone \
    writable initializes dead_on_unwind dereferenceable_or_null";
/// What [`limits`] reads.
const VALUES: &str = "range nofpclass nan snan qnan inf ninf pinf zero nzero pzero sub nsub psub norm nnorm pnorm";
const POINTERS: &str = "align nonnull dereferenceable";
/// Metadata that rules out no value.
const REMARKS: &str = "!dbg !DIAssignID !DIExpression !srcloc !prof !unpredictable !annotation !pcsections !noundef \
    !nontemporal !fpmath !mmra !tbaa.struct !structurizecfg.uniform !reqd_work_group_size !work_group_size_hint \
    !vec_type_hint !llvm.loop !llvm.access.group !llvm.amdgcn.lds.kernel.id";
pub const INVARIANT: &str = "!invariant.load";
const NOTES: [&str; 5] = [INVARIANT, "!tbaa", "!alias.scope", "!noalias", "!noalias.addrspace"];
const FLOAT_ATTRIBUTES: [&str; 3] = ["no-nans", "no-infs", "no-signed-zeros"];
const IDS: [&str; 6] = ["item.id.x", "item.id.y", "item.id.z", "group.id.x", "group.id.y", "group.id.z"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |letter: char| !letter.is_ascii_alphanumeric() && !"_.-$%@#!".contains(letter);
    text.split('"').step_by(2).flat_map(move |part| part.split(is_gap))
}

/// For each group of attributes, whether it is plain.
#[derive(Default)]
struct Groups<'t>(FxHashMap<&'t str, bool>);

impl Groups<'_> {
    /// Whether `text` has only names, numbers, and words that are plain or in `lists`.
    fn allow(&self, text: &str, lists: &[&str]) -> bool {
        let is_listed =
            |word: &str| [PLAIN, REMARKS].iter().chain(lists).any(|all| all.split(' ').any(|it| it == word));
        let is_known = |word: &str| {
            let letters = word.strip_prefix(['!', 'i']).unwrap_or(word);
            match word.starts_with('#') {
                true => self.0.get(word) == Some(&true),
                false => {
                    !letters.starts_with(|first: char| first.is_ascii_alphabetic())
                        || ["amdgpu_", "!amdgpu.", "!kernel_arg_"].iter().any(|start| word.starts_with(start))
                        || is_listed(word)
                }
            }
        };
        let is_believed = |(at, _)| FLOAT_ATTRIBUTES.iter().any(|name| text[..at].ends_with(name));
        words(text).all(is_known) && text.match_indices("-fp-math\"=\"true\"").all(is_believed)
    }

    /// For what stands before the name of a callee.
    fn allow_result(&self, head: &str) -> bool {
        let is_in_vgprs = || !words(head).any(|word| word == "inreg" || word == "asm");
        self.allow(head, &[])
            || (self.allow(head, &[VALUES, POINTERS]) && is_in_vgprs() && !limits::of_result(head).is_empty())
    }
}

impl Hints {
    /// Those of each function that `text` declares or defines, by its name.
    pub(crate) fn of_module(text: &str) -> FxHashMap<String, Hints> {
        let lines = || text.lines().map(crate::alias::without_comment);
        let groups = lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "));
        let groups = Groups(groups.map(|(name, all)| (name, Groups::default().allow(all, &[]))).collect());
        let (mut all, mut lines) = (FxHashMap::default(), lines());
        while let Some(line) = lines.find(|line| line.starts_with("define ") || line.starts_with("declare ")) {
            let Some((result, rest)) = line.split_once('@') else { continue };
            let (name, rest) = rest.split_at(name_length(rest));
            let parameters = fields(rest.strip_prefix('(').unwrap_or(rest));
            let end = parameters.last().and_then(|last| Some(rest.rfind(last)? + last.len())).unwrap_or(0);
            let (attributes, first) = rest[end..].split_once('{').unwrap_or((&rest[end..], ""));
            let (is_defined, is_kernel) = (result.starts_with("define "), result.contains("_kernel "));
            let arguments = if is_kernel { limits::of_kernel(&parameters) } else { Some(Vec::new()) };
            let own = [USES, VALUES, POINTERS, if is_kernel { "byref" } else { "" }];
            let is_plain = groups.allow(attributes, &["align"]);
            let mut hints = Hints {
                says_more: !(is_plain && groups.allow(result, &[]) && groups.allow(&rest[..end], &own))
                    || arguments.is_none(),
                tells_callers: !(is_plain && groups.allow_result(result) && groups.allow(&rest[..end], &[])),
                arguments: arguments.unwrap_or_default(),
                ..Hints::default()
            };
            let body = lines.by_ref().take_while(|line| !line.starts_with('}'));
            let body = body.take(if is_defined && !line.ends_with('}') { usize::MAX } else { 0 });
            body.chain([first]).for_each(|line| hints.read(line, &groups));
            all.insert(name.trim_matches('"').to_owned(), hints);
        }
        all
    }

    fn read(&mut self, line: &str, groups: &Groups<'_>) {
        if line.starts_with("#dbg_") {
            return;
        }
        let (statement, metadata) = line.split_once(", !").map_or((line, ""), |(it, _)| line.split_at(it.len()));
        let call = statement.strip_prefix("call ").or(statement.split_once(" call ").map(|(_, call)| call));
        self.says_more |= call.is_some_and(|call| !self.read_call(call, groups));
        let pointer = || fields(statement).into_iter().find_map(|field| field.strip_prefix("ptr ")?.rsplit(' ').next());
        for kind in words(metadata).filter(|word| word.starts_with('!')) {
            match NOTES.into_iter().find(|note| *note == kind) {
                Some(note) => {
                    let Some(pointer) = pointer() else { continue };
                    let notes = self.notes.entry(pointer.to_owned()).or_default();
                    notes.extend((!notes.contains(&note)).then_some(note));
                }
                // `llc` copies the attributes of a kernel's arguments to their loads.
                None if statement.contains(".kernarg.offset") && !self.arguments.is_empty() => {}
                None if kind == "!range" && call.is_none() => self.ranges += 1,
                None => self.says_more |= !groups.allow(kind, &[]),
            }
        }
    }

    /// Whether all that it says is known.
    fn read_call(&mut self, call: &str, groups: &Groups<'_>) -> bool {
        let (result, rest) = call.split_at(call.find(['@', '%', '"']).unwrap_or(call.len()));
        let Some((name, arguments)) = rest.strip_prefix("@llvm.").and_then(|rest| rest.split_once('(')) else {
            return groups.allow_result(result) && groups.allow(rest, &[]);
        };
        let arguments = arguments.rsplit_once(')').map_or(arguments, |(inside, _)| inside);
        let id = IDS.iter().position(|id| name.strip_prefix("amdgcn.work") == Some(id));
        match (id, Argument::read(&format!(" {result}")).range) {
            _ if name == "assume" || name.starts_with("invariant.") => false,
            _ if name.starts_with("dbg.") => true,
            (Some(id), Some([0, count])) if (1..1 << 32).contains(&count) => {
                self.counts[id] = Some(self.counts[id].unwrap_or(u64::MAX).min(count as u64));
                true
            }
            _ => {
                // These say of a pointer what the dispatch, or the access that they become, says too.
                let is_told = name.ends_with(".ptr") || name.starts_with("mem") || name.starts_with("lifetime.");
                [result, arguments].iter().all(|text| groups.allow(text, &[if is_told { POINTERS } else { "" }]))
            }
        }
    }
}
