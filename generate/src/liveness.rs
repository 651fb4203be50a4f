//! Liveness as LLVM sees it: by 16-bit half, with no regard for lanes.

use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span};

use super::flow::{Flow, is_phi};
use super::shape::Shape;

/// The files whose liveness LLVM tracks, each with its first word in a [`RegSet`].
const FILES: [(RegFile, usize); 5] =
    [(RegFile::Scc, 0), (RegFile::Vcc, 1), (RegFile::Sgpr, 2), (RegFile::Agpr, 6), (RegFile::Vgpr, 14)];
/// Each virtual register has one word after those of the files.
const FIRST_VIRTUAL: usize = 47;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct RegSet(Vec<u64>);

/// Some halves of a register, as bits of a word of a [`RegSet`] and of the next.
#[derive(Clone, Copy)]
pub(crate) struct Halves {
    word: usize,
    bits: u128,
}

impl Halves {
    fn new(first_word: usize, span: Span) -> Halves {
        let start = usize::from(span.start);
        Halves { word: first_word + start / 64, bits: ((1 << span.len) - 1) << (start % 64) }
    }

    pub fn physical(reg: PhysReg) -> Option<Halves> {
        FILES.iter().find(|(file, _)| *file == reg.file).map(|&(_, word)| Halves::new(word, reg.span))
    }

    pub fn whole(reg: Reg, function: &Function) -> Option<Halves> {
        match reg {
            Reg::Phys(reg) => Halves::physical(reg),
            Reg::Virt(virt) => {
                let len = Shape::of(reg, function).map_or(64, |shape| shape.halves);
                Some(Halves::new(FIRST_VIRTUAL + virt.0 as usize, Span { start: 0, len }))
            }
            Reg::Named(_) | Reg::None => None,
        }
    }

    pub fn of(operand: &RegOperand, function: &Function) -> Option<Halves> {
        match (operand.reg, operand.sub) {
            (Reg::Virt(reg), Some(sub)) => Some(Halves::new(FIRST_VIRTUAL + reg.0 as usize, sub.0)),
            (reg, _) => Halves::whole(reg, function),
        }
    }
}

impl RegSet {
    pub fn new(function: &Function) -> RegSet {
        RegSet(vec![0; FIRST_VIRTUAL + 2 + function.vregs.last_key_value().map_or(0, |(last, _)| last.0 as usize)])
    }

    fn pair(&self, word: usize) -> u128 {
        u128::from(self.0[word]) | u128::from(self.0[word + 1]) << 64
    }

    fn set_pair(&mut self, word: usize, bits: u128) {
        (self.0[word], self.0[word + 1]) = (bits as u64, (bits >> 64) as u64);
    }

    pub fn insert(&mut self, halves: Halves) {
        self.set_pair(halves.word, self.pair(halves.word) | halves.bits);
    }

    pub fn remove(&mut self, halves: Halves) {
        self.set_pair(halves.word, self.pair(halves.word) & !halves.bits);
    }

    pub fn meets(&self, halves: Halves) -> bool {
        self.pair(halves.word) & halves.bits != 0
    }

    pub fn contains(&self, halves: Halves) -> bool {
        self.pair(halves.word) & halves.bits == halves.bits
    }

    /// Each physical dword of which a half is in the set.
    pub fn dwords(&self) -> impl Iterator<Item = PhysReg> {
        let words = self.0[..FIRST_VIRTUAL].iter().enumerate().filter(|(_, bits)| **bits != 0);
        words.flat_map(|(word, &bits)| {
            let (file, first) = FILES[FILES.partition_point(|&(_, first)| first <= word) - 1];
            let present = (0..32).filter(move |dword| bits >> (2 * dword) & 3 != 0);
            present.map(move |dword| PhysReg::tuple(file, (word - first) as u16 * 32 + dword, 1))
        })
    }

    fn remove_defs(&mut self, instr: &Instr, function: &Function) {
        instr
            .regs()
            .filter(|reg| reg.is_def())
            .filter_map(|reg| Halves::of(reg, function))
            .for_each(|h| self.remove(h));
    }

    fn insert_uses(&mut self, instr: &Instr, function: &Function) {
        let uses = instr.regs().filter(|reg| !reg.is_def() && !reg.is_undef() && !is_phi(instr));
        uses.filter_map(|reg| Halves::of(reg, function)).for_each(|halves| self.insert(halves));
    }
}

pub(crate) struct Liveness {
    /// At the top of each block.
    pub live_in: Vec<RegSet>,
    pub flow: Flow,
}

impl Liveness {
    pub fn of(function: &Function) -> Liveness {
        let flow = Flow::of(function);
        let loops = flow.successors.iter().enumerate().any(|(block, next)| next.iter().any(|&next| next <= block));
        let mut this = Liveness { live_in: vec![RegSet::new(function); function.blocks.len()], flow };
        loop {
            let mut changed = false;
            for (index, block) in function.blocks.iter().enumerate().rev() {
                let mut live = this.live_out(index, function);
                for instr in block.instrs.iter().rev() {
                    live.remove_defs(instr, function);
                    live.insert_uses(instr, function);
                }
                changed |= live != this.live_in[index];
                this.live_in[index] = live;
            }
            if !(changed && loops) {
                return this;
            }
        }
    }

    fn live_out(&self, block: usize, function: &Function) -> RegSet {
        let mut live = RegSet::new(function);
        let from = Operand::Block(function.blocks[block].id);
        for &next in &self.flow.successors[block] {
            live.0.iter_mut().zip(&self.live_in[next].0).for_each(|(word, more)| *word |= more);
            let phis = function.blocks[next].instrs.iter().take_while(|instr| is_phi(instr));
            let incoming = phis.flat_map(|phi| phi.operands.windows(2)).filter(|pair| pair[1] == from);
            let read = incoming.filter_map(|pair| pair[0].as_reg()).filter(|reg| !reg.is_undef());
            read.filter_map(|reg| Halves::of(reg, function)).for_each(|halves| live.insert(halves));
        }
        live
    }

    /// Sets `dead` and, on partial defs, `undef`; and `killed` if `kills`. `reserved` registers get no flags.
    pub fn set_flags(&self, function: &mut Function, kills: bool, reserved: &RegSet) {
        for index in 0..function.blocks.len() {
            let mut live = self.live_out(index, function);
            let mut instrs = std::mem::take(&mut function.blocks[index].instrs);
            for instr in instrs.iter_mut().rev() {
                let whole = |reg: &RegOperand| Halves::whole(reg.reg, function).filter(|all| !reserved.meets(*all));
                for def in instr.regs_mut().filter(|reg| reg.is_def()) {
                    def.flags.set(RegFlags::DEAD, whole(def).is_some_and(|all| !live.meets(all)));
                }
                live.remove_defs(instr, function);
                let kills = kills && !is_phi(instr);
                for reg in instr.regs_mut() {
                    let unneeded = whole(reg).is_some_and(|all| !live.meets(all));
                    if whole(reg).is_none() {
                        reg.flags -= RegFlags::RENAMABLE;
                    }
                    if !reg.is_def() {
                        reg.flags.set(RegFlags::KILLED, kills && unneeded && !reg.is_undef());
                    } else if reg.sub.is_some() {
                        reg.flags.set(RegFlags::UNDEF, unneeded);
                    }
                }
                live.insert_uses(instr, function);
            }
            function.blocks[index].instrs = instrs;
        }
    }
}
