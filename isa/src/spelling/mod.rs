//! Spells each intrinsic that stands for one instruction outside the ALU table as that instruction.
//!
//! Its operands stay generic registers. The machine then gives both the same meaning: the same access, the same effect,
//! or the same unknown function. An intrinsic that is left as it is stays `unsupported`.

mod buffer;
mod image;
mod matrix;

use rustc_hash::FxHashMap;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFlags, RegOperand, VReg, VRegInfo};

use crate::decode::Kind;
use crate::generic::{self, Type};
use crate::target::{Generation, Target};

/// Intrinsics whose instruction has just their operands, in their order, and then so many fields of 0.
const ALIKE: [(&str, &str, usize); 24] = [
    ("G_FENCE", "ATOMIC_FENCE", 0),
    ("amdgcn.wave.barrier", "WAVE_BARRIER", 0),
    ("amdgcn.s.barrier.signal", "S_BARRIER_SIGNAL_IMM", 0),
    ("amdgcn.s.barrier.wait", "S_BARRIER_WAIT", 0),
    ("amdgcn.sched.barrier", "SCHED_BARRIER", 0),
    ("amdgcn.sched.group.barrier", "SCHED_GROUP_BARRIER", 0),
    ("amdgcn.iglp.opt", "IGLP_OPT", 0),
    ("amdgcn.unreachable", "SI_MASKED_UNREACHABLE", 0),
    ("amdgcn.s.sleep", "S_SLEEP", 0),
    ("amdgcn.s.setprio", "S_SETPRIO", 0),
    ("amdgcn.s.getreg", "S_GETREG_B32", 0),
    ("amdgcn.s.memtime", "S_MEMTIME", 0),
    ("amdgcn.s.memrealtime", "S_MEMREALTIME", 0),
    ("amdgcn.kill", "SI_KILL_I1_PSEUDO", 1),
    ("amdgcn.wqm.demote", "SI_DEMOTE_I1", 1),
    ("amdgcn.ps.live", "SI_PS_LIVE", 0),
    ("amdgcn.live.mask", "SI_LIVE_MASK", 0),
    ("amdgcn.init.exec", "SI_INIT_EXEC", 0),
    ("amdgcn.wqm", "WQM", 0),
    ("amdgcn.softwqm", "SOFT_WQM", 0),
    ("amdgcn.wwm", "STRICT_WWM", 0),
    ("amdgcn.strict.wwm", "STRICT_WWM", 0),
    ("amdgcn.strict.wqm", "STRICT_WQM", 0),
    ("amdgcn.ds.swizzle", "DS_SWIZZLE_B32", 1),
];

/// `function` with its intrinsics spelled, if it has any to spell. Where several instructions would be right, it takes
/// one that `like` has.
pub fn spelled(function: &Function, like: &Function, target: &Target) -> Option<Function> {
    let is_candidate = |instr: &Instr| {
        Kind::of(instr.opcode) == Kind::Generic && instr.opcode.starts_with("G_INTRINSIC") && !generic::has_row(instr)
            || instr.opcode == "G_FENCE"
    };
    function.instrs().any(is_candidate).then_some(())?;
    let defs = function.instrs().filter_map(|instr| Some((instr.regs().next().filter(|def| def.is_def())?.reg, instr)));
    let mut speller =
        Speller { source: function, like, target, defs: defs.collect(), made: function.clone(), instrs: Vec::new() };
    for (index, block) in function.blocks.iter().enumerate() {
        for instr in &block.instrs {
            let mark = speller.instrs.len();
            if !is_candidate(instr) || speller.spell(&Call::of(instr)).is_none() {
                speller.instrs.truncate(mark);
                speller.instrs.push(instr.clone());
            }
        }
        speller.made.blocks[index].instrs = std::mem::take(&mut speller.instrs);
    }
    Some(speller.made)
}

/// A call of an intrinsic.
struct Call<'f> {
    instr: &'f Instr,
    name: &'f str,
    results: Vec<Operand>,
    args: Vec<Operand>,
}

impl<'f> Call<'f> {
    fn of(instr: &'f Instr) -> Call<'f> {
        let values = instr.explicit().iter().filter(|operand| !matches!(operand, Operand::Other(_))).cloned();
        let (results, args) = values.partition(|operand| operand.as_reg().is_some_and(RegOperand::is_def));
        Call { instr, name: generic::name(instr), results, args }
    }
}

struct Speller<'f> {
    source: &'f Function,
    like: &'f Function,
    target: &'f Target,
    defs: FxHashMap<Reg, &'f Instr>,
    made: Function,
    /// Those of the current block, so far.
    instrs: Vec<Instr>,
}

fn implicit(reg: PhysReg) -> Operand {
    Operand::Reg(RegOperand::new(reg, RegFlags::IMPLICIT))
}

fn imm(number: impl Into<i64>) -> Operand {
    Operand::Imm(number.into())
}

impl Speller<'_> {
    fn spell(&mut self, call: &Call) -> Option<()> {
        if let Some(&(_, opcode, zeros)) = ALIKE.iter().find(|(name, ..)| *name == call.name) {
            return self.emit(call, opcode, call.args.iter().cloned().chain(vec![imm(0); zeros]));
        }
        if call.name == "donothing" {
            return Some(());
        }
        match (call.name.strip_prefix("amdgcn.")?, &call.args[..]) {
            ("s.barrier", []) => self.barrier(call),
            (name @ ("s.sendmsg" | "s.sendmsghalt"), [message, m0]) => {
                let copy = [Operand::Reg(RegOperand::new(PhysReg::M0, RegFlags::DEF)), m0.clone()];
                self.instrs.push(Instr::new("COPY", copy.into()));
                self.emit(call, &opcode_of(name), [message.clone(), implicit(PhysReg::M0)])
            }
            ("exp", [target, channels, sources @ .., done, valid]) => {
                self.export(call, [target, channels, done, valid], sources.to_vec(), false)
            }
            ("exp.compr", [target, channels, sources @ .., done, valid]) => {
                self.export(call, [target, channels, done, valid], [sources, sources].concat(), true)
            }
            (name @ ("ds.permute" | "ds.bpermute"), [address, data]) => {
                let (base, offset) = self.split_offset(address, 0xffff);
                let base = base.unwrap_or_else(|| self.constant_register(0));
                self.emit(call, &format!("{}_B32", opcode_of(name)), [base, data.clone(), imm(offset)])
            }
            ("set.inactive", [active, inactive]) if self.bits(active)? == 32 => {
                let mask = Operand::Reg(RegOperand::new(self.target.vcc(), RegFlags::UNDEF));
                self.emit(call, "V_SET_INACTIVE_B32", [imm(0), active.clone(), imm(0), inactive.clone(), mask])
            }
            (name, _) if name.starts_with("image.") => self.image(call),
            (name, _) if name.contains("buffer.") => self.buffer(call),
            _ => self.matrix(call),
        }
    }

    /// Adds an instruction with the results and the memory operands of `call`.
    fn emit(&mut self, call: &Call, opcode: &str, sources: impl IntoIterator<Item = Operand>) -> Option<()> {
        let operands = call.results.iter().cloned().chain(sources).collect();
        self.instrs.push(Instr { opcode: opcode.into(), operands, flags: Default::default(), ..call.instr.clone() });
        Some(())
    }

    /// A work-group of one wave has no other to wait for.
    fn barrier(&mut self, call: &Call) -> Option<()> {
        const WORK_GROUP: i64 = -1;
        let attribute = self.source.ir.as_ref().and_then(|ir| ir.attributes.get("amdgpu-flat-work-group-size"));
        let is_graphics = ["_vs", "_ls", "_hs", "_es", "_gs", "_ps"]
            .iter()
            .any(|it| crate::abi::calling_convention(self.source).ends_with(it));
        let largest = attribute.and_then(|sizes| sizes.split_once(',')?.1.trim().parse::<u32>().ok());
        let is_one_wave = largest.map_or(is_graphics, |size| size <= self.target.wave_size());
        let keeps_barrier = |instr: &Instr| instr.opcode.starts_with("S_BARRIER") || generic::name(instr) == call.name;
        if is_one_wave && !self.like.instrs().any(keeps_barrier) {
            self.emit(call, "WAVE_BARRIER", [])
        } else if self.target.generation() >= Generation::Gfx12 {
            self.emit(call, "S_BARRIER_SIGNAL_IMM", [imm(WORK_GROUP)])?;
            self.emit(call, "S_BARRIER_WAIT", [imm(WORK_GROUP)])
        } else {
            self.emit(call, "S_BARRIER", [])
        }
    }

    fn export(&mut self, call: &Call, fields: [&Operand; 4], sources: Vec<Operand>, is_compressed: bool) -> Option<()> {
        let [target, channels, done, valid] = fields.map(Operand::clone);
        let opcode = if done.as_imm()? != 0 { "EXP_DONE" } else { "EXP" };
        let operands = [target].into_iter().chain(sources).chain([valid, imm(is_compressed), channels]);
        self.emit(call, opcode, operands)?;
        self.instrs.last_mut()?.mem.clear();
        Some(())
    }

    fn type_of(&self, operand: &Operand) -> Option<Type> {
        let Reg::Virt(reg) = operand.as_reg()?.reg else { return None };
        self.made.vregs.get(&reg)?.ty?.parse().ok()
    }

    fn bits(&self, operand: &Operand) -> Option<u32> {
        self.type_of(operand).map(Type::bits)
    }

    /// Adds a generic instruction, and gives its result of so many bits.
    fn compute(&mut self, opcode: &str, bits: u32, sources: impl IntoIterator<Item = Operand>) -> Operand {
        let reg: VReg = self.made.new_vreg("_");
        self.made.vregs.insert(reg, VRegInfo { ty: Some(format!("s{bits}").into()), ..VRegInfo::of_class("_".into()) });
        let def = Operand::Reg(RegOperand::new(reg, RegFlags::DEF));
        self.instrs.push(Instr::new(opcode, [def].into_iter().chain(sources).collect()));
        Operand::Reg(RegOperand::new(reg, RegFlags::empty()))
    }

    fn constant_register(&mut self, number: i64) -> Operand {
        self.compute("G_CONSTANT", 32, [Operand::Other(format!("i32 {number}").into())])
    }

    /// The first is lowest. A vector by itself stays one, so that poison stays in its element.
    fn merged(&mut self, parts: &[Operand]) -> Option<Operand> {
        if let [only] = parts
            && self.type_of(only)?.count > 1
        {
            return Some(only.clone());
        }
        let bits = parts.iter().map(|part| self.bits(part)).sum::<Option<u32>>()?;
        Some(self.compute("G_MERGE_VALUES", bits, parts.iter().cloned()))
    }

    fn definition(&self, operand: &Operand, opcode: &str) -> Option<&Instr> {
        self.defs.get(&operand.as_reg()?.reg).copied().filter(|def| def.opcode == opcode)
    }

    fn constant(&self, operand: &Operand) -> Option<i64> {
        let Operand::Other(text) = self.definition(operand, "G_CONSTANT")?.operands.get(1)? else { return None };
        text.split_once(' ')?.1.parse().ok()
    }

    /// A register, if one is needed, and a constant of up to `largest` that add up to `operand`.
    fn split_offset(&self, operand: &Operand, largest: i64) -> (Option<Operand>, i64) {
        let field = |operand: &Operand| self.constant(operand).filter(|offset| (0..=largest).contains(offset));
        let sum = || match self.definition(operand, "G_ADD")?.explicit() {
            [_, base, offset] => Some((Some(base.clone()), field(offset)?)),
            _ => None,
        };
        field(operand).map(|offset| (None, offset)).or_else(sum).unwrap_or((Some(operand.clone()), 0))
    }

    fn is_used(&self, result: &Operand) -> bool {
        let reg = result.as_reg().map(|def| def.reg);
        self.source.instrs().flat_map(Instr::regs).any(|used| !used.is_def() && Some(used.reg) == reg)
    }
}

fn opcode_of(name: &str) -> String {
    name.to_uppercase().replace('.', "_")
}
