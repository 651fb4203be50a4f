//! Real MIR from a stopped compile, and how a dump of the same point is held against it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use waveproof_isa::alias::IrModule;
use waveproof_mir::{Document, Function, Instr, InstrFlags, IrFunction, MemOperand, Operand, Reg, Source};

/// The module at one stop.
pub(crate) struct Snapshot {
    text: String,
    documents: HashMap<String, (Range<usize>, Option<IrFunction>)>,
    pub ir: Option<Arc<str>>,
    module: OnceLock<Option<Arc<IrModule>>>,
    /// The flag that stopped `llc`.
    pub stop: String,
}

/// A snapshot, and the position of the last pass that ran before it.
pub(super) struct Placed {
    pub snapshot: Arc<Snapshot>,
    pub position: usize,
}

impl Snapshot {
    pub fn new(output: &str, stop: String) -> Snapshot {
        let text = without_mask_tuples(output);
        let source = Source::new(&text, "<output>");
        let entry = |document: &Document| {
            let (name, start) = (document.name()?, document.text.as_ptr().addr() - text.as_ptr().addr());
            let ir = source.ir_function(&name).cloned();
            Some((name, (start..start + document.text.len(), ir)))
        };
        let (documents, ir) = (source.documents.iter().filter_map(entry).collect(), source.ir().map(Arc::from));
        Snapshot { text, documents, ir, module: OnceLock::new(), stop }
    }

    pub fn module(&self) -> Option<&Arc<IrModule>> {
        self.module.get_or_init(|| self.ir.as_deref().map(IrModule::read).map(Arc::new)).as_ref()
    }

    pub fn has_whole_wave_registers(&self) -> bool {
        self.text.contains("\n  wwmReservedRegs:") || self.text.contains("\n  hasSpilledSGPRs: true")
    }

    pub fn function(&self, name: &str) -> Result<Function, String> {
        let missing = || format!("the function is missing from the MIR at {}", self.stop);
        let (range, ir) = self.documents.get(name).ok_or_else(missing)?;
        let document = Document { text: &self.text[range.clone()], line: 1 };
        let function = Source::new("", "<output>").parse(&document);
        let function = function.map_err(|error| format!("unreadable MIR at {}: {}", self.stop, error.message))?;
        Ok(Function { ir: ir.clone(), ..function })
    }
}

/// A callee's own mask lists each tuple of the registers that it keeps, which takes a megabyte and adds nothing.
fn without_mask_tuples(text: &str) -> String {
    const MASK: &str = "CustomRegMask(";
    let is_tuple = |name: &&str| ["_vgpr", "_sgpr", "_agpr", "_ttmp"].iter().any(|part| name.contains(part));
    let mut parts = text.split(MASK);
    let mut short = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (names, rest) = part.split_at(part.find([')', '\n']).unwrap_or(0));
        short.extend([MASK, &names.split(',').filter(|name| !is_tuple(name)).collect::<Vec<_>>().join(","), rest]);
    }
    short
}

type Trailer = Option<Box<str>>;

/// How MIR spells what the dumps of one function spell otherwise.
#[derive(Default)]
pub(super) struct Spellings {
    /// A dump shows only the start of a mask and its size, so the callee is part of the key.
    masks: HashMap<(Option<Operand>, Box<str>), Box<str>>,
    /// A dump numbers metadata before the IR passes have run on the module's other functions.
    metadata: HashMap<String, String>,
    /// A dump gives a variable by its name, so the instruction's source location is part of the key.
    nodes: HashMap<(Box<str>, Trailer), Box<str>>,
}

fn callee(instr: &Instr) -> Option<Operand> {
    instr.operands.iter().find(|operand| matches!(operand, Operand::Address(_))).cloned()
}

/// The parts such as `!tbaa !9` and `debug-location !12`.
fn is_metadata(part: &str) -> bool {
    part.contains(" !") || part.contains(" <0x")
}

/// The trailer and the memory operands, as lists of parts. Metadata that is written in place is cut up with them.
fn annotations(instr: &Instr) -> impl Iterator<Item = &str> {
    instr.trailer.as_deref().into_iter().chain(instr.mem.iter().flat_map(|mem| mem.text.split(", ")))
}

impl Spellings {
    /// `dump` and `real` must have the same code.
    pub fn learn_masks(&mut self, dump: &Function, real: &Function) {
        for (ours, theirs) in dump.instrs().zip(real.instrs()) {
            for pair in ours.operands.iter().zip(&theirs.operands) {
                if let (Operand::RegMask(shown), Operand::RegMask(name)) = pair {
                    self.masks.entry((callee(ours), shown.clone())).or_insert_with(|| name.clone());
                }
            }
        }
    }

    /// `dump` and `real` must have the same code.
    pub fn learn_metadata(&mut self, dump: &Function, real: &Function) {
        for (ours, theirs) in dump.instrs().zip(real.instrs()) {
            for pair in ours.operands.iter().zip(&theirs.operands) {
                if let (Operand::Other(shown), Operand::Other(node)) = pair {
                    self.nodes.insert((shown.clone(), ours.trailer.clone()), node.clone());
                }
            }
        }
        let parts = |instr| annotations(instr).filter(|part| is_metadata(part)).collect::<Vec<_>>();
        for (ours, theirs) in dump.instrs().map(parts).zip(real.instrs().map(parts)) {
            let same_kind = |(a, b): &(&str, &str)| a.split(' ').next() == b.split(' ').next();
            let pairs = ours.into_iter().zip(theirs).filter(same_kind);
            self.metadata.extend(pairs.map(|(a, b)| (a.to_owned(), b.to_owned())));
        }
    }

    /// An annotation that no snapshot shows is dropped: its number could name another node.
    pub fn apply(&self, dump: &mut Function) -> Result<(), String> {
        let respell = |part: &str| if is_metadata(part) { self.metadata.get(part).cloned() } else { Some(part.into()) };
        for instr in dump.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
            for operand in &mut instr.operands {
                if let Operand::Other(text) = operand
                    && let Some(node) = self.nodes.get(&(text.clone(), instr.trailer.clone()))
                {
                    text.clone_from(node);
                }
            }
            instr.trailer = instr.trailer.as_deref().and_then(respell).map(Into::into);
            for mem in instr.mem.iter_mut().filter(|mem| is_metadata(&mem.text)) {
                let text = mem.text.split(", ").filter_map(respell).collect::<Vec<_>>().join(", ");
                if text != *mem.text {
                    *mem = text.parse()?;
                }
            }
            if let Some(at) = instr.operands.iter().position(|operand| matches!(operand, Operand::RegMask(_))) {
                let callee = callee(instr);
                let Operand::RegMask(mask) = &mut instr.operands[at] else { continue };
                let name = self.masks.get(&(callee, mask.clone()));
                *mask = name.ok_or("no MIR shows the register mask of a call")?.clone();
            }
        }
        Ok(())
    }
}

/// The first difference in what both a dump and MIR show.
pub(super) fn difference(dump: &Function, real: &Function) -> Option<String> {
    let objects = |function: &Function| {
        let objects = function.stack.iter();
        objects.map(|it| (it.id, it.size, it.offset, it.alignment, it.sgpr_spill)).collect::<Vec<_>>()
    };
    let shape = |function: &Function| function.blocks.iter().map(|it| (it.id, it.instrs.len())).collect::<Vec<_>>();
    if shape(dump) != shape(real) {
        return Some("the blocks or their lengths".to_owned());
    } else if objects(dump) != objects(real) {
        return Some("the stack objects".to_owned());
    } else if dump.liveins != real.liveins {
        return Some("the live-ins".to_owned());
    }
    let edges = |list: &[(_, _)]| list.iter().map(|(id, _)| *id).collect::<Vec<_>>();
    for (ours, theirs) in dump.blocks.iter().zip(&real.blocks) {
        // MIR leaves out the successors that the branches imply.
        let successors = ours.successors.as_deref().zip(theirs.successors.as_deref());
        if successors.is_some_and(|(a, b)| edges(a) != edges(b)) {
            return Some(format!("the successors of {}", ours.id));
        } else if ours.liveins != theirs.liveins && dump.tracks_reg_liveness {
            return Some(format!("the live-ins of {}", ours.id));
        }
    }
    let class = |function: &Function, reg| match reg {
        Reg::Virt(reg) => function.vregs.get(&reg).map(|info| (info.class, info.ty)),
        _ => None,
    };
    let is_same = |(ours, theirs): &(&Instr, &Instr)| {
        same_instr(ours, theirs) && ours.regs().all(|it| class(dump, it.reg) == class(real, it.reg))
    };
    dump.instrs().zip(real.instrs()).find(|pair| !is_same(pair)).map(|(_, theirs)| theirs.opcode.to_string())
}

fn same_instr(dump: &Instr, real: &Instr) -> bool {
    // Some releases leave these out of dumps.
    let unshown = InstrFlags::UNPREDICTABLE | InstrFlags::NOCONVERGENT | InstrFlags::NUSW | InstrFlags::INBOUNDS;
    let head = |instr: &Instr| (instr.opcode, instr.flags - unshown, instr.in_bundle, instr.operands.len());
    let access = |mem: &MemOperand| mem.text.split(", ").filter(|part| !is_metadata(part)).collect::<String>();
    let same_operand = |pair: (&Operand, &Operand)| match pair {
        (Operand::RegMask(_), Operand::RegMask(_)) => true,
        (Operand::Other(a), Operand::Other(b)) => a == b || b.starts_with(['!', '<']),
        // By name, a flag of inline assembly has no number for its register class.
        (Operand::Imm(a), Operand::Imm(b)) if real.opcode.starts_with("INLINEASM") => a == b || *a == b & 0xffff,
        (a, b) => a == b,
    };
    head(dump) == head(real)
        && dump.mem.iter().map(access).eq(real.mem.iter().map(access))
        && dump.operands.iter().zip(&real.operands).all(same_operand)
}
