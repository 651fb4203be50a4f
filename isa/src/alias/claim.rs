//! What one memory operand promises.

use smallvec::SmallVec;
use waveproof_mir::{Function, MemBase, MemFlags, MemOperand, StackKind, StackObject, StackRef, Symbol};

use super::ir::{IrModule, Origin, name_length};
use crate::facts::Variable;

/// LLVM's numbers for the address spaces.
pub mod address_space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32: u32 = 6;
}

bitflags::bitflags! {
    /// What an atomic ordering gives. A stronger ordering has all the bits of a weaker.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Ordering: u8 {
        const ATOMIC = 1;
        const MONOTONIC = 2;
        const ACQUIRE = 4;
        const RELEASE = 8;
        const TOTAL = 16;
    }
}

impl Ordering {
    fn named(word: &str) -> Option<Ordering> {
        let ordered = Ordering::ATOMIC | Ordering::MONOTONIC;
        Some(match word {
            "unordered" => Ordering::ATOMIC,
            "monotonic" => ordered,
            "acquire" => ordered | Ordering::ACQUIRE,
            "release" => ordered | Ordering::RELEASE,
            "acq_rel" => ordered | Ordering::ACQUIRE | Ordering::RELEASE,
            "seq_cst" => Ordering::all(),
            _ => return None,
        })
    }
}

/// As [`read_scope`] counts.
const WORK_GROUP: usize = 2;
const SYSTEM: usize = 5;

/// How far a scope of AMDGPU reaches, and whether it is for one address space alone.
fn read_scope(scope: Symbol) -> Option<(usize, bool)> {
    const NARROWEST_FIRST: [&str; 6] = ["singlethread", "wavefront", "workgroup", "cluster", "agent", ""];
    let name = scope.as_str().strip_prefix("syncscope(\"")?.strip_suffix("\")")?;
    let reach =
        if name == "one-as" { "" } else { name.strip_suffix("-one-as").filter(|it| !it.is_empty()).unwrap_or(name) };
    Some((NARROWEST_FIRST.iter().position(|known| *known == reach)?, reach != name))
}

/// The pointer that a memory operand counts its offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    None,
    Stack(StackRef),
    /// An IR value or global, such as `%p` or `@g`.
    Value(Symbol),
    /// `undef` or `poison`, which releases spell differently.
    Constant,
    /// `stack`, `got` and the like.
    Pseudo(Symbol),
}

/// What a pointer is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Object {
    Global(Symbol),
    Alloca(Symbol),
    Argument { name: Symbol, noalias: bool },
    Loaded(Symbol),
    Stack { id: StackRef, is_slot: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub base: Base,
    pub offset: i64,
    pub bytes: Option<u32>,
    pub alignment: u64,
    /// `None` where the text leaves it to a type that is not known.
    pub address_space: Option<u32>,
    pub is_volatile: bool,
    /// The memory does not change while the function runs.
    pub is_constant: bool,
    pub is_dereferenceable: bool,
    /// With that of a failed compare-and-swap.
    pub ordering: Ordering,
    pub on_failure: Ordering,
    /// `None` for the whole system.
    pub scope: Option<Symbol>,
    /// Target flags that promise something, and metadata: each with its kind and its value as written.
    pub notes: SmallVec<[(Symbol, Symbol); 2]>,
    /// The pointer without the constants that were added to it, and the offset from that.
    pub(super) anchor: (Base, i64),
    /// It is a stack argument that the header calls immutable. A tail call may write it all the same.
    pub(super) is_immutable: bool,
    /// Empty if that is not known.
    pub(super) objects: SmallVec<[Object; 1]>,
}

/// A constant pointer such as `null`, without the types, which releases spell differently.
fn constant(text: &str) -> Base {
    let words = text.split([' ', '`', ',', ')']).filter(|word| *word == "null" || word.parse::<i64>().is_ok());
    match text.contains("undef") || text.contains("poison") {
        true => Base::Constant,
        // The address then depends on the types.
        false if ["getelementptr", "addrspacecast", " -"].iter().any(|word| text.contains(word)) => {
            Base::Value(text.into())
        }
        false => Base::Value(words.collect::<Vec<_>>().join(" ").into()),
    }
}

impl Claim {
    /// Whether it leaves open that the access is to some spill slot.
    pub fn may_be_of_slot(&self) -> bool {
        let is_on_stack = match self.base {
            Base::None | Base::Stack(_) => true,
            Base::Pseudo(name) => name == "stack",
            Base::Value(_) | Base::Constant => false,
        };
        is_on_stack
            && !self.is_constant
            && matches!(self.address_space, None | Some(address_space::PRIVATE | address_space::FLAT))
    }

    pub fn of(mem: &MemOperand, function: &Function, module: Option<&IrModule>) -> Claim {
        let base = match &mem.base {
            MemBase::Unknown => Base::None,
            MemBase::Stack(object) => Base::Stack(*object),
            MemBase::Ir(text) if text.starts_with('`') && !text.contains('@') => constant(text),
            MemBase::Ir(text) => Base::Value(text.replacen("%ir.", "%", 1).into()),
            MemBase::Pseudo(text) => Base::Pseudo(Symbol::from(text)),
        };
        let natural = mem.bytes.map_or(1, |bytes| u64::from(bytes).next_power_of_two());
        // `llc` reads one that is not spelled out from the pointer's type.
        let space = mem.address_space.or_else(|| match base {
            Base::None => Some(address_space::FLAT),
            Base::Value(name) => module?.address_space(&function.name, &name),
            _ => None,
        });
        let mut claim = Claim {
            base,
            offset: mem.offset,
            bytes: mem.bytes,
            alignment: natural,
            address_space: space,
            is_volatile: mem.flags.contains(MemFlags::VOLATILE),
            is_constant: mem.flags.contains(MemFlags::INVARIANT)
                || matches!(space, Some(address_space::CONSTANT | address_space::CONSTANT_32)),
            is_dereferenceable: false,
            ordering: Ordering::empty(),
            on_failure: Ordering::empty(),
            scope: None,
            notes: SmallVec::new(),
            anchor: (base, mem.offset),
            is_immutable: false,
            objects: SmallVec::new(),
        };
        claim.read_words(&mem.text);
        claim.alignment = claim.alignment.min(1 << mem.offset.trailing_zeros().min(32));
        match base {
            Base::Stack(id) => {
                let object = function.stack.iter().find(|object| object.id == id);
                let is_slot = object.is_some_and(|object| object.kind == StackKind::SpillSlot);
                claim.is_immutable =
                    object.is_some_and(|it| crate::abi::key(&it.other_keys, "isImmutable") == Some("true"));
                claim.objects.push(Object::Stack { id, is_slot });
            }
            Base::Value(name) => {
                claim.trace(&name, &function.name, module);
            }
            _ => {}
        }
        claim
    }

    /// The same access, with no promise of where it lies or of what it may overlap.
    pub fn bare(&self) -> Claim {
        let (base, anchor, notes, objects) = (Base::None, (Base::None, 0), SmallVec::new(), SmallVec::new());
        Claim { base, anchor, notes, objects, address_space: None, is_constant: false, ..self.clone() }
    }

    /// The same promises of where it lies, for an access that is as volatile and as atomic as `other`.
    pub fn ordered_as(&self, other: &Claim) -> Claim {
        Claim { is_volatile: other.is_volatile, ordering: other.ordering, scope: other.scope, ..self.clone() }
    }

    /// The variable of `function` that it is within, if it names one.
    pub fn variable<'f>(&self, function: &'f Function) -> Option<&'f StackObject> {
        let [Object::Alloca(name)] = self.objects[..] else { return None };
        function
            .stack
            .iter()
            .find(|object| object.name.as_deref().is_some_and(|own| name.strip_prefix('%') == Some(own)))
    }

    /// The global variables that it may be within.
    pub fn globals<'m>(&self, module: Option<&'m IrModule>) -> impl Iterator<Item = &'m Variable> {
        self.objects
            .iter()
            .filter_map(move |it| if let Object::Global(name) = it { module?.variable(name) } else { None })
    }

    /// Whether nothing may write it, although it need not say so: by its variable, its table or its TBAA tag.
    pub fn may_be_unwritten(&self, module: Option<&IrModule>) -> bool {
        let tag = self.note("!tbaa").and_then(|tag| module?.node(&tag));
        self.globals(module).any(|variable| variable.is_constant)
            || matches!(self.base, Base::Pseudo(name) if ["got", "constant-pool", "jump-table"].contains(&name.as_str()))
            || matches!(tag, Some([_, _, _, flag]) if flag == "i64 1")
    }

    /// Whether both point into one known object, and say the same of their types and scopes.
    pub fn is_beside(&self, other: &Claim) -> bool {
        self.objects.len() == 1 && (&self.objects, &self.notes) == (&other.objects, &other.notes)
    }

    /// Whether it is within a local variable of the function.
    pub fn is_local(&self) -> bool {
        let is_local = |object: &Object| match object {
            Object::Stack { id, .. } => !id.fixed,
            other => matches!(other, Object::Alloca(_)),
        };
        !self.objects.is_empty() && self.objects.iter().all(is_local)
    }

    /// Whether its address space rules scratch memory out.
    pub fn is_off_the_stack(&self) -> bool {
        self.address_space.is_some_and(|space| !matches!(space, address_space::FLAT | address_space::PRIVATE))
    }

    /// Whether the IR computes its pointer from a variable, whose size and alignment a pass may have looked up.
    pub fn is_derived_from_variable(&self) -> bool {
        matches!(self.base, Base::Value(name) if name.starts_with('%'))
            && self.objects.iter().any(|object| matches!(object, Object::Global(_) | Object::Alloca(_)))
    }

    /// Whether it is in an object that may be declared never to change.
    pub fn may_be_read_only(&self) -> bool {
        self.is_immutable || self.objects.iter().any(|object| matches!(object, Object::Global(_)))
    }

    /// Whether it is through a `noalias` argument, whose memory no one else changes while the function runs.
    pub fn is_unshared(&self) -> bool {
        self.objects.iter().any(|object| matches!(object, Object::Argument { noalias: true, .. }))
    }

    /// Whether `printed` is this claim as `llc` would print it, its base aside: with the address space that the IR gives.
    pub fn is_spelled_as(&self, printed: &Claim) -> bool {
        let facts = |claim: &Claim| {
            let flags = (claim.is_volatile, claim.is_dereferenceable, claim.ordering, claim.on_failure, claim.scope);
            (claim.offset, claim.bytes, claim.alignment, flags)
        };
        let same_space = self.address_space.is_none()
            || (self.address_space, self.is_constant) == (printed.address_space, printed.is_constant);
        facts(self) == facts(printed) && same_space && self.notes == printed.notes
    }

    /// Whether its scope is a work-group or less.
    pub fn is_within_group(&self) -> bool {
        self.scope.and_then(read_scope).is_some_and(|(reach, _)| reach <= WORK_GROUP)
    }

    /// Whether it synchronizes with all that `other` does.
    pub fn includes_scope_of(&self, other: &Claim) -> bool {
        let is_wider = |(own, other)| {
            let both = read_scope(own).zip(read_scope(other));
            both.is_some_and(|((own, is_narrowed), (other, was_narrowed))| {
                own >= other && (was_narrowed || !is_narrowed)
            })
        };
        self.scope.is_none() || self.scope == other.scope || self.scope.zip(other.scope).is_some_and(is_wider)
    }

    /// Whether its ordering surely needs more than the scope of `other`. An `unordered` access needs none, and only one that
    /// acquires or releases has to do with other address spaces.
    pub fn loses_by_scope_of(&self, other: &Claim) -> bool {
        let reach = |claim: &Claim| claim.scope.and_then(read_scope).map(|(reach, _)| reach);
        let is_nearer = other.scope.is_some() && reach(other) < reach(self).or(Some(SYSTEM));
        self.ordering.intersects(Ordering::ACQUIRE | Ordering::RELEASE)
            || (self.ordering.contains(Ordering::MONOTONIC) && is_nearer)
    }

    pub fn has_known_scope(&self) -> bool {
        self.scope.is_none_or(|scope| read_scope(scope).is_some())
    }

    pub fn note(&self, kind: &str) -> Option<Symbol> {
        self.notes.iter().find(|(found, _)| *found == kind).map(|(_, value)| *value)
    }

    fn read_words(&mut self, text: &str) {
        let (head, tail) = text.split_at(text.rfind('`').unwrap_or(0));
        let mut parts = tail.split(", ");
        let words = head.split(' ').chain(parts.next().into_iter().flat_map(|first| first.split(' ')));
        for word in words.take_while(|word| !matches!(*word, "from" | "into" | "on")) {
            if let Some(ordering) = Ordering::named(word) {
                self.on_failure = if self.ordering.is_empty() { Ordering::empty() } else { ordering };
                self.ordering |= ordering;
            }
            match word {
                "dereferenceable" => self.is_dereferenceable = true,
                _ if word.starts_with("syncscope") => self.scope = Some(word.into()),
                _ if word.starts_with('"') => self.notes.push((word.into(), Symbol::default())),
                _ => {}
            }
        }
        let mut has_alignment = false;
        for (key, value) in parts.filter_map(|part| part.trim().split_once(' ')) {
            match (key, value.parse()) {
                ("align", Ok(bytes)) => (self.alignment, has_alignment) = (bytes, true),
                ("basealign", Ok(bytes)) if !has_alignment => self.alignment = bytes,
                _ if key.starts_with('!') => self.notes.push((key.into(), value.into())),
                _ => {}
            }
        }
    }

    /// Follows the pointer back to the objects that it may be in.
    fn trace(&mut self, pointer: &str, function: &str, module: Option<&IrModule>) {
        const MAX_STEPS: usize = 32;
        let (mut pending, mut seen, mut is_anchored) = (vec![pointer], Vec::new(), true);
        while let Some(name) = pending.pop() {
            if seen.contains(&name) {
                continue;
            }
            seen.push(name);
            let origin = name.strip_prefix('%').and_then(|value| module?.origin(function, value));
            // A constant that names several globals may point into any, and an escape may spell any name.
            let at = name.find('@').filter(|at| name.rfind('@') == Some(*at) && !name.contains('\\'));
            let global = at.map(|at| super::ir::plain_global(&name[at..=at + name_length(&name[at + 1..])]));
            match (origin.filter(|_| seen.len() < MAX_STEPS), global) {
                (Some(Origin::Offset(base, bytes)), _) => {
                    is_anchored &= bytes.is_some() && base.starts_with(['%', '@']);
                    if is_anchored {
                        self.anchor = (Base::Value(base.into()), self.anchor.1.wrapping_add(bytes.unwrap_or(0)));
                    }
                    pending.push(base);
                }
                (Some(Origin::Choice(values)), _) => {
                    is_anchored = false;
                    pending.extend(values.iter().map(String::as_str));
                }
                (Some(Origin::Alloca), _) => self.objects.push(Object::Alloca(name.into())),
                (Some(Origin::Loaded), _) => self.objects.push(Object::Loaded(name.into())),
                (Some(&Origin::Argument { noalias }), _) => {
                    self.objects.push(Object::Argument { name: name.into(), noalias });
                }
                (None, Some(global))
                    if !name.starts_with('%') && !module.is_some_and(|ir| ir.may_be_alias(&global)) =>
                {
                    self.objects.push(Object::Global(global.as_str().into()));
                }
                (None, _) => return self.objects.clear(),
            }
        }
    }
}
