//! The stores that a run has made, and which of them an access may see.
//!
//! A load or store depends on just the earlier stores that may overlap it. So two runs that order independent
//! accesses differently build the same terms.

use rustc_hash::FxHashSet;
use waveproof_mir::{Function, Instr, MemBase, MemFlags, MemOperand};

use crate::value::{Domain, Id, Op, Space, Val, signed};

const CONSTANT_ADDRESS_SPACES: [u32; 2] = [4, 6];

/// Up to a dword at one address in each lane.
#[derive(Clone, Copy)]
pub(super) struct Access<'d> {
    pub space: Space,
    /// A flat address, which may lie in any space. Its value is taken from `space`.
    pub generic: bool,
    pub address: Val<'d>,
    /// A value that differs from the address by what neighbouring accesses have in common.
    pub position: Val<'d>,
    pub bytes: u32,
    pub promise: Option<&'d MemOperand>,
    /// It has memory operands that cannot be used, and may have been made from accesses that promised more.
    pub lost_promise: bool,
}

struct Store<'d> {
    /// `None` for an effect that may write anything.
    access: Option<Access<'d>>,
    path: Val<'d>,
    token: Id,
    /// A bit for each earlier store that `token` includes.
    includes: Vec<u64>,
}

pub(super) struct Stores<'d> {
    domain: &'d dyn Domain,
    distinct_ir_values: bool,
    /// Those of the input function.
    promises: FxHashSet<Promise<'d>>,
    /// The function that runs has lost one of them.
    is_weakened: bool,
    made: Vec<Store<'d>>,
}

/// What a memory operand says, short of its offset and size.
type Promise<'d> = (&'d MemBase, bool, Option<u32>, Option<&'d str>, Option<&'d str>);

fn promise(mem: &MemOperand) -> Promise<'_> {
    (
        &mem.base,
        mem.flags.contains(MemFlags::INVARIANT),
        mem.address_space,
        mem.alias_scope.as_deref(),
        mem.noalias.as_deref(),
    )
}

impl<'d> Stores<'d> {
    pub fn new(
        domain: &'d dyn Domain,
        input: &'d Function,
        function: &'d Function,
        distinct_ir_values: bool,
    ) -> Stores<'d> {
        let [promises, kept]: [FxHashSet<Promise>; 2] =
            [input, function].map(|function| function.instrs().flat_map(|instr| &instr.mem).map(promise).collect());
        Stores { domain, distinct_ir_values, is_weakened: !promises.is_subset(&kept), promises, made: Vec::new() }
    }

    /// Whether the input function says as much as `mem` does.
    pub fn is_promised(&self, mem: &'d MemOperand) -> bool {
        self.promises.contains(&promise(mem)) || (matches!(mem.base, MemBase::Stack(_)) && !is_constant(mem))
    }

    pub fn all(&self, path: Val<'d>) -> Val<'d> {
        self.set_of(path, |_| true).0
    }

    pub fn load(&self, access: &Access<'d>, path: Val<'d>) -> Val<'d> {
        let load = |matters: &dyn Fn(&Access<'d>) -> bool| {
            let can_change = !access.promise.is_some_and(is_constant);
            let (seen, _) = self.set_of(path, |store| store.map_or(can_change, matters));
            Val::apply(self.domain, Op::Load(access.space), access.bytes * 8, &[seen.id(), access.address.id()])
        };
        let value = load(&|store| self.may_overlap(access, store));
        let is_lost = |store: &Access| self.is_weakened || access.lost_promise || store.lost_promise;
        if !self.distinct_ir_values || !self.made.iter().any(|store| store.access.as_ref().is_some_and(is_lost)) {
            return value;
        }
        // The input may have promised that these stores are elsewhere, so a state in which they are not proves nothing.
        let promised = load(&|store| !is_lost(store) && self.may_overlap(access, store));
        value.eq(promised).select(value, Val::uninterpreted("overlap", value.width(), &[value]))
    }

    pub fn seen_by_opaque_load(&self, instr: &Instr, path: Val<'d>) -> Val<'d> {
        let can_change = instr.mem.is_empty() || !instr.mem.iter().all(is_constant);
        let is_local = instr.opcode.starts_with("DS_");
        let may_reach = |store: &Access| store.generic || (store.space == Space::Local) == is_local;
        self.set_of(path, |store| can_change && store.is_none_or(may_reach)).0
    }

    pub fn store(&mut self, access: Access<'d>, path: Val<'d>, active: Val<'d>, data: Val<'d>) {
        let (earlier, includes) = self.set_of(path, |store| store.is_none_or(|store| self.may_overlap(&access, store)));
        let enabled = path & active;
        let args = [earlier, enabled, enabled.select(access.address, 0), enabled.select(data, 0)].map(Val::id);
        let token = self.domain.apply(Op::Store(access.space), 64, &args);
        self.made.push(Store { access: Some(access), path, token, includes });
    }

    /// Adds `effect`, which may have written anything.
    pub fn clobber(&mut self, effect: Val<'d>, path: Val<'d>) {
        let (earlier, includes) = self.set_of(path, |_| true);
        let token = self.domain.apply(Op::Join, 64, &[earlier.id(), effect.id()]);
        self.made.push(Store { access: None, path, token, includes });
    }

    fn set_of(&self, path: Val<'d>, matters: impl Fn(Option<&Access<'d>>) -> bool) -> (Val<'d>, Vec<u64>) {
        let (mut tokens, mut includes) = (Vec::new(), vec![0u64; self.made.len().div_ceil(64)]);
        for (index, store) in self.made.iter().enumerate().rev() {
            let is_included = includes[index / 64] >> (index % 64) & 1 != 0;
            if !is_included && matters(store.access.as_ref()) && (store.path & path).known() != Some(0) {
                tokens.push(store.token);
                includes[index / 64] |= 1 << (index % 64);
                includes.iter_mut().zip(&store.includes).for_each(|(word, theirs)| *word |= theirs);
            }
        }
        (Val::apply(self.domain, Op::Join, 64, &tokens), includes)
    }

    /// As in LLVM, lanes are threads: two accesses that are apart in each lane do not conflict.
    fn may_overlap(&self, a: &Access<'d>, b: &Access<'d>) -> bool {
        let is_promised_apart = a.promise.is_some_and(is_constant)
            || a.promise.zip(b.promise).is_some_and(|(a, b)| self.promised_apart(a, b));
        if a.space != b.space {
            return (a.generic || b.generic) && !is_promised_apart;
        }
        let distance =
            self.domain.distance(a.position.id(), b.position.id()).map(|bits| signed(bits, a.position.width()));
        let overlaps = distance.map(|distance| -i64::from(a.bytes) < distance && distance < i64::from(b.bytes));
        // No promise holds against addresses that are equal in every state. In a replay they may be so by chance.
        match overlaps {
            Some(true) if !self.distinct_ir_values => true,
            _ => overlaps != Some(false) && !is_promised_apart,
        }
    }

    fn promised_apart(&self, a: &MemOperand, b: &MemOperand) -> bool {
        let excludes = |a: &MemOperand, b: &MemOperand| match (&a.noalias, &b.alias_scope) {
            (Some(excluded), Some(scope)) => excluded == scope || self.distinct_ir_values,
            _ => false,
        };
        let ends_before = |a: &MemOperand, b: &MemOperand| {
            a.bytes.is_some_and(|bytes| a.offset.saturating_add(bytes.into()) <= b.offset)
        };
        let is_object = |name: &str| name.starts_with('@');
        let spaces_differ = match (a.address_space, b.address_space) {
            (Some(a), Some(b)) => a != b && a != 0 && b != 0 && [a, b].iter().any(|space| matches!(space, 2 | 3 | 5)),
            _ => false,
        };
        let bases_apart = match (&a.base, &b.base) {
            (MemBase::Unknown, _) | (_, MemBase::Unknown) => false,
            (MemBase::Ir(x), MemBase::Ir(y)) if x.starts_with('`') || y.starts_with('`') => self.distinct_ir_values,
            (x, y) if x == y => !matches!(x, MemBase::Pseudo(_)) && (ends_before(a, b) || ends_before(b, a)),
            (MemBase::Stack(x), MemBase::Stack(y)) => !(x.fixed && y.fixed),
            (MemBase::Ir(x), MemBase::Ir(y)) if is_object(x) && is_object(y) => true,
            _ => self.distinct_ir_values,
        };
        spaces_differ || bases_apart || excludes(a, b) || excludes(b, a)
    }
}

fn is_constant(promise: &MemOperand) -> bool {
    promise.flags.contains(MemFlags::INVARIANT)
        || promise.address_space.is_some_and(|space| CONSTANT_ADDRESS_SPACES.contains(&space))
}
