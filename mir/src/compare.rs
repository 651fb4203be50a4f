//! Whether a pass changed any instruction.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::{BlockId, Function, Instr, Operand, PhysReg, Reg, RegFlags, RegOperand, StackRef, VReg};

/// A one-to-one renaming, learnt as it is used.
struct Renaming<T> {
    forward: FxHashMap<T, T>,
    backward: FxHashMap<T, T>,
}

impl<T: Copy + Eq + Hash> Renaming<T> {
    fn new() -> Renaming<T> {
        Renaming { forward: FxHashMap::default(), backward: FxHashMap::default() }
    }

    fn pair(&mut self, left: T, right: T) -> bool {
        *self.forward.entry(left).or_insert(right) == right && *self.backward.entry(right).or_insert(left) == left
    }
}

struct Comparison<'a> {
    left: &'a Function,
    right: &'a Function,
    vregs: Renaming<VReg>,
    blocks: Renaming<BlockId>,
    objects: Renaming<StackRef>,
    ranks: [FxHashMap<StackRef, usize>; 2],
}

impl Function {
    /// Are the instructions the same, but for liveness flags and for what `llc` changes by reading and printing:
    /// the numbers of registers, blocks and stack objects, metadata, and wave32's implicit `$vcc`?
    pub fn same_instructions(&self, other: &Function) -> bool {
        let pairs = || self.blocks.iter().zip(&other.blocks);
        let (vregs, blocks, objects) = (Renaming::new(), Renaming::new(), Renaming::new());
        let ranks = [self, other].map(Function::stack_ranks);
        let mut comparison = Comparison { left: self, right: other, vregs, blocks, objects, ranks };
        self.blocks.len() == other.blocks.len()
            && pairs().all(|(a, b)| a.instrs.len() == b.instrs.len() && comparison.blocks.pair(a.id, b.id))
            && self.instrs().zip(other.instrs()).all(|(a, b)| comparison.instr(a, b))
    }

    /// For two functions with the same instructions: whether `other` has `$vcc_lo` for some `$vcc`.
    pub fn is_narrowed_in(&self, other: &Function) -> bool {
        let mut operands = self.instrs().flat_map(Instr::regs).zip(other.instrs().flat_map(Instr::regs));
        operands.any(|(a, b)| !a.is_virtual() && a.reg != b.reg)
    }

    /// The place of each stack object in its list, which is what `llc` keeps when it numbers them anew.
    pub fn stack_ranks(&self) -> FxHashMap<StackRef, usize> {
        self.stack.iter().map(|object| object.id).zip(0..).collect()
    }

    /// Turns each implicit `$vcc` into `$vcc_lo`, as `llc` does when it reads a wave32 function.
    pub fn narrow_implicit_vcc(&mut self) {
        let instrs = self.blocks.iter_mut().flat_map(|block| &mut block.instrs);
        for operand in instrs.filter(|instr| !instr.opcode.starts_with("INLINEASM")).flat_map(Instr::regs_mut) {
            operand.reg = narrowed(operand);
        }
    }
}

/// A `renamable` one is where the allocator has put a value of 64 bits.
fn narrowed(operand: &RegOperand) -> Reg {
    let is_mask = operand.is_implicit() && !operand.flags.contains(RegFlags::RENAMABLE);
    if is_mask && operand.reg == Reg::Phys(PhysReg::VCC) { PhysReg::VCC_LO.into() } else { operand.reg }
}

/// Without spaces, and without the quotes of a name that needs none. `@"0"` is not `@0`.
fn bare(text: &str) -> impl Iterator<Item = u8> {
    let parts = text.split('"').zip([false, true].into_iter().cycle());
    parts.flat_map(|(part, is_quoted)| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte);
        let needs_quotes = is_quoted && (part.starts_with(|c: char| c.is_ascii_digit()) || !part.bytes().all(is_plain));
        part.bytes().filter(move |&byte| is_quoted || byte != b' ').chain(needs_quotes.then_some(b'"'))
    })
}

impl Comparison<'_> {
    fn instr(&mut self, a: &Instr, b: &Instr) -> bool {
        (a.opcode, a.flags, a.in_bundle, a.operands.len()) == (b.opcode, b.flags, b.in_bundle, b.operands.len())
            && a.mem.iter().map(|mem| mem.flags).eq(b.mem.iter().map(|mem| mem.flags))
            && a.operands.iter().zip(&b.operands).all(|(a, b)| self.operand(a, b))
    }

    fn operand(&mut self, a: &Operand, b: &Operand) -> bool {
        let is_metadata = |text: &str| text.starts_with(['!', '<']);
        match (a, b) {
            (Operand::Reg(a), Operand::Reg(b)) => self.reg(a, b),
            (Operand::Block(a), Operand::Block(b)) => self.blocks.pair(*a, *b),
            (Operand::Stack(a), Operand::Stack(b)) => {
                a.fixed == b.fixed && self.ranks[0].get(a) == self.ranks[1].get(b) && self.objects.pair(*a, *b)
            }
            (Operand::Address(a), Operand::Address(b)) => bare(a).eq(bare(b)),
            (Operand::Other(a), Operand::Other(b)) => (is_metadata(a) && is_metadata(b)) || bare(a).eq(bare(b)),
            _ => a == b,
        }
    }

    fn reg(&mut self, a: &RegOperand, b: &RegOperand) -> bool {
        let meaningful = RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::UNDEF;
        a.sub == b.sub
            && a.flags & meaningful == b.flags & meaningful
            && match (a.reg, b.reg) {
                (Reg::Virt(a), Reg::Virt(b)) => {
                    let class = |function: &Function, reg| function.vregs.get(&reg).map(|info| info.class);
                    self.vregs.pair(a, b) && class(self.left, a) == class(self.right, b)
                }
                _ => a.reg == b.reg || narrowed(a) == b.reg,
            }
    }
}
