//! What is worked out about a function once, before any run of it.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi::{self, Convention, Frame, Stage};
use waveproof_isa::alias::{Claim, IrModule};
use waveproof_isa::decode::{
    self, Addressing, Effects, Footprint, Helpers, Kind, LaneControl, Named, Part, Storage, Structured,
};
use waveproof_isa::facts::Facts;
use waveproof_isa::flow::{Graph, Item};
use waveproof_isa::lapses::{self, Lapses};
use waveproof_isa::liveness::{Liveness, RegSet};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, VReg};

use crate::helpers::Demand;
use crate::place::Place;
use crate::rejoins::{self, Rejoin};
use crate::skips::Deeds;
use crate::{Claims, Result, Unsupported, waterfall};

pub struct Program<'f> {
    pub function: &'f Function,
    pub target: &'f Target,
    pub module: Option<&'f IrModule>,
    /// The IR by which accesses are told apart. It is another than `module` where their claims are inherited.
    pub aliasing: Option<&'f IrModule>,
    pub graph: Graph,
    pub items: Vec<Item>,
    /// How many loops those hold, at any depth.
    pub loops: usize,
    pub frame: Frame,
    pub reserved: RegSet,
    /// By what the instructions really read and write.
    pub liveness: Liveness,
    pub lapses: Lapses,
    /// The heads of the loops that only serve the lanes in groups.
    pub waterfalls: Vec<usize>,
    /// Whether it has an opcode or a register of GlobalISel.
    pub is_generic: bool,
    /// Set only for a translation of IR whose registers still have the translator's numbers.
    pub facts: Option<&'f Facts>,
    pub(crate) demand: Option<Demand>,
    /// Whether it enters whole-wave or whole-quad mode itself.
    pub(crate) turns_helpers_on: bool,
    /// Whether its IR function is `strictfp`.
    pub(crate) is_strict: bool,
    /// For each block.
    pub(crate) deeds: OnceCell<Vec<Deeds>>,
    rejoins: OnceCell<Vec<Vec<Rejoin>>>,
    live_masks: OnceCell<FxHashSet<*const Instr>>,
    /// Of the virtual registers that have one.
    places: FxHashMap<VReg, Place>,
    /// By the address of the instruction.
    claims: FxHashMap<*const Instr, Claims>,
    read_registers: OnceCell<Vec<PhysReg>>,
    descriptors: OnceCell<FxHashSet<VReg>>,
    /// By their heads.
    loop_blocks: OnceCell<FxHashMap<usize, Vec<usize>>>,
    implicit_defs: OnceCell<FxHashSet<Reg>>,
    has_floats: OnceCell<bool>,
    takes_turns: OnceCell<bool>,
    may_set_any_mode: OnceCell<bool>,
    only_rejoined: OnceCell<FxHashSet<Reg>>,
}

impl<'f> Program<'f> {
    pub fn new(function: &'f Function, target: &'f Target, module: Option<&'f IrModule>) -> Result<Program<'f>> {
        Program::with_frame(function, target, module, Frame::of(function, target))
    }

    pub(crate) fn may_set_any_mode(&self) -> bool {
        *self.may_set_any_mode.get_or_init(|| self.function.instrs().any(decode::may_set_any_mode))
    }

    /// Whether waves wait for their turn on a pixel.
    pub(crate) fn takes_turns(&self) -> bool {
        *self.takes_turns.get_or_init(|| self.function.instrs().any(|instr| Named::WaitForTurn.is(instr)))
    }

    /// Whether some generic opcode may take a value for a float.
    pub(crate) fn has_generic_floats(&self) -> bool {
        *self.has_floats.get_or_init(|| self.function.instrs().any(waveproof_isa::generic::may_take_floats))
    }

    /// Whether nothing but `IMPLICIT_DEF` writes `reg`.
    pub(crate) fn is_implicit_def(&self, reg: Reg) -> bool {
        let undefined = self.implicit_defs.get_or_init(|| {
            let defs = |is_wanted: bool| {
                let instrs = self
                    .function
                    .instrs()
                    .filter(move |instr| (Kind::of(instr.opcode) == Kind::ImplicitDef) == is_wanted);
                instrs.flat_map(Instr::regs).filter(|def| def.is_def()).map(|def| def.reg)
            };
            let mut undefined = FxHashSet::from_iter(defs(true));
            defs(false).for_each(|reg| _ = undefined.remove(&reg));
            undefined
        });
        undefined.contains(&reg)
    }

    /// Whether nothing but one `SI_END_CF` reads `reg`, in a function that kills no lane.
    pub(crate) fn is_only_rejoined(&self, reg: Reg) -> bool {
        let found = self.only_rejoined.get_or_init(|| {
            let mut readers = FxHashMap::<Reg, bool>::default();
            for instr in self.function.instrs() {
                match Kind::of(instr.opcode) {
                    Kind::Lanes(LaneControl::KillIf | LaneControl::KillUnlessCompare | LaneControl::Demote) => {
                        return FxHashSet::default();
                    }
                    kind if kind.is_inert() => {}
                    kind => instr.regs().filter(|used| !used.is_def()).for_each(|used| {
                        let rejoins = kind == Kind::Structured(Structured::EndCf);
                        readers.entry(used.reg).and_modify(|is_only| *is_only = false).or_insert(rejoins);
                    }),
                }
            }
            readers.into_iter().filter_map(|(reg, is_only)| is_only.then_some(reg)).collect()
        });
        found.contains(&reg)
    }

    pub fn bank(&self, operand: &waveproof_mir::RegOperand) -> Option<waveproof_isa::class::Bank> {
        self.place(operand).ok().map(|place| place.bank)
    }

    pub(crate) fn place(&self, operand: &RegOperand) -> Result<Place> {
        let unlisted = |reg| Place::of_virtual(reg, self.function, self.target.wave_size());
        Place::of(operand, |reg| self.places.get(&reg).copied().map_or_else(|| unlisted(reg), Ok))
    }

    /// How `instr` reads `mask`, its last explicit operand. `si-wqm` leaves the saved exec of `V_SET_INACTIVE`
    /// marked `undef`, and so does the select that it becomes. That gives up nothing while another use keeps it live.
    pub(crate) fn selecting_mask(&self, instr: &Instr, mask: &Operand) -> Operand {
        let is_live = || self.live_masks.get_or_init(|| self.find_live_masks()).contains(&std::ptr::from_ref(instr));
        match mask {
            Operand::Reg(reg) if reg.is_undef() && is_live() => {
                Operand::Reg(RegOperand { flags: reg.flags - RegFlags::UNDEF, ..*reg })
            }
            _ => mask.clone(),
        }
    }

    fn find_live_masks(&self) -> FxHashSet<*const Instr> {
        let mut found = FxHashSet::default();
        let is_whole_wave = self.function.instrs().any(decode::turns_all_lanes_on);
        for (block, live) in self.function.blocks.iter().zip(&self.liveness.live_out).filter(|_| is_whole_wave) {
            let mut live = live.clone();
            for instr in block.instrs.iter().rev() {
                live.step_back(&Footprint::real(instr, self.function, self.target));
                let mask = instr.explicit().last().and_then(Operand::as_reg).and_then(|it| Part::of(it, self.function));
                found.extend(mask.is_some_and(|mask| live.contains(mask)).then_some(std::ptr::from_ref(instr)));
            }
        }
        found
    }

    pub(crate) fn rejoins(&self, block: usize) -> &[Rejoin] {
        let of_block = |block: &waveproof_mir::Block| rejoins::of_block(&block.instrs, self.function);
        &self.rejoins.get_or_init(|| self.function.blocks.iter().map(of_block).collect())[block]
    }

    /// The blocks of the loop whose head is `head`, if it is one.
    pub(crate) fn loop_blocks(&self, head: usize) -> Option<&Vec<usize>> {
        let loops = || waveproof_isa::flow::loops(&self.items).into_iter();
        self.loop_blocks.get_or_init(|| loops().map(|found| (found.head, found.blocks.clone())).collect()).get(&head)
    }

    /// The lanes beyond the live ones that the instruction at this block and position is implied to run in.
    pub(crate) fn helpers_at(&self, at: (usize, usize)) -> Option<Helpers> {
        self.demand.as_ref()?.needs.get(&at).copied()
    }

    pub fn with_frame(
        function: &'f Function,
        target: &'f Target,
        module: Option<&'f IrModule>,
        frame: Frame,
    ) -> Result<Program<'f>> {
        let graph = Graph::of(function);
        let items = graph.items().ok_or_else(|| Unsupported::new("loops nested too deeply"))?;
        let reserved = frame.reserved(function);
        let liveness = Liveness::of(function, &graph, |instr| Footprint::real(instr, function, target));
        let claims_of = |instr: &Instr| instr.mem.iter().map(|mem| Claim::of(mem, function, module)).collect();
        let accesses = function.instrs().filter(|instr| !instr.mem.is_empty());
        let lapses = lapses::lapses(function, target, &graph, &liveness, &frame);
        let placed = |&reg: &VReg| Some((reg, Place::of_virtual(reg, function, target.wave_size()).ok()?));
        let mut places = FxHashMap::with_capacity_and_hasher(function.vregs.len(), Default::default());
        places.extend(function.vregs.keys().filter_map(placed));
        let mut program = Program {
            places,
            waterfalls: Vec::new(),
            turns_helpers_on: function.instrs().any(decode::turns_helpers_on),
            is_strict: module.and_then(|module| module.facts(&function.name)).is_some_and(|facts| facts.is_strict),
            deeds: OnceCell::new(),
            rejoins: OnceCell::new(),
            live_masks: OnceCell::new(),
            lapses,
            demand: Demand::of(function, target, &graph),
            is_generic: crate::generic::is_in(function),
            loops: waveproof_isa::flow::loops(&items).len(),
            facts: None,
            claims: accesses.map(|instr| (std::ptr::from_ref(instr), claims_of(instr))).collect(),
            read_registers: OnceCell::new(),
            descriptors: OnceCell::new(),
            loop_blocks: OnceCell::new(),
            implicit_defs: OnceCell::new(),
            has_floats: OnceCell::new(),
            takes_turns: OnceCell::new(),
            may_set_any_mode: OnceCell::new(),
            only_rejoined: OnceCell::new(),
            function,
            target,
            module,
            aliasing: module,
            graph,
            items,
            frame,
            reserved,
            liveness,
        };
        program.waterfalls = waterfall::heads(&program);
        Ok(program)
    }

    /// The symbols that its instructions name, without flags or offsets.
    pub fn symbols(&self) -> std::collections::BTreeSet<&'f str> {
        let name = |operand: &'f Operand| {
            let Operand::Address(text) = operand else { return None };
            let name = &text[text.find('@').filter(|_| !text.starts_with('&'))?..];
            Some([" + ", " - "].into_iter().find_map(|sign| name.rsplit_once(sign)).map_or(name, |(name, _)| name))
        };
        self.function.instrs().flat_map(|instr| &instr.operands).filter_map(name).collect()
    }

    /// Where a generic function has an exit, a block that ends without one is `unreachable`.
    pub(crate) fn has_exit(&self) -> bool {
        self.function.instrs().any(|instr| Kind::of(instr.opcode).is_exit())
    }

    /// What the memory operands of one of the function's instructions promise.
    pub fn claims(&self, instr: &Instr) -> Claims {
        self.claims.get(&std::ptr::from_ref(instr)).cloned().unwrap_or_default()
    }

    /// Whether some instruction has to run in lanes that are not live, and the code does not yet turn them on.
    pub fn needs_helpers(&self) -> bool {
        self.demand.is_some()
    }

    /// The writes between two instructions that need whole quads. LLVM leaves the helper lanes on for those.
    pub fn writes_among_helpers(&self) -> Vec<&'f Instr> {
        let Some(demand) = &self.demand else { return Vec::new() };
        let (mut found, mut are_on) = (Vec::new(), false);
        for (block, instrs) in self.function.blocks.iter().map(|block| &block.instrs).enumerate() {
            for (position, instr) in instrs.iter().enumerate().take(demand.exact_from[block]) {
                let is_needed = demand.needs.get(&(block, position)) == Some(&Helpers::Quad);
                let writes = matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.writes())
                    && !decode::shuns_helpers(instr.opcode);
                found.extend((are_on && writes && !is_needed).then_some(instr));
                are_on |= is_needed;
            }
        }
        found
    }

    /// The first use of a physical register that is neither defined nor listed as live, which LLVM rejects.
    pub fn undeclared_use(&self) -> Option<(&'f Instr, Reg)> {
        let convention = Convention::of(self.function);
        // A callee-saved register that has not been saved is live throughout.
        let is_pristine = |part: Part| match part.storage {
            Storage::File(file) => {
                self.frame.stage > Stage::Early && convention.preserves(PhysReg { file, span: part.span }, self.target)
            }
            Storage::Virtual(_) => false,
        };
        let always_live = |part| self.reserved.meets(part) || is_pristine(part);
        self.function.tracks_reg_liveness.then(|| lapses::undeclared_use(self.function, &self.graph, &always_live))?
    }

    /// The registers that some block does not list as live-in, and passes on to one that does. LLVM leaves such gaps,
    /// as when it puts a block before the first, and the value stays.
    pub fn gaps_in_liveins(&self) -> RegSet {
        let mut gaps = RegSet::default();
        for ((block, _), lapses) in self.lapses.iter().filter(|((_, position), _)| *position == 0) {
            for &next in &self.graph.successors[*block] {
                let listed = lapses::listed_liveins(&self.function.blocks[next], self.function);
                lapses.iter().filter(|lapse| listed.meets(lapse.half)).for_each(|lapse| gaps.insert(lapse.half));
            }
        }
        gaps
    }

    /// Takes no notice of whether blocks list these registers. Says how many omissions that hides.
    pub fn excuse_liveins(&mut self, excused: &RegSet) -> usize {
        let count = |lapses: &Lapses| lapses.values().map(Vec::len).sum::<usize>();
        let all = count(&self.lapses);
        self.lapses.retain(|(_, position), lapses| {
            lapses.retain(|lapse| *position > 0 || !excused.meets(lapse.half));
            !lapses.is_empty()
        });
        all - count(&self.lapses)
    }

    /// The physical dwords that the function reads or has to give back.
    pub(crate) fn read_registers(&self) -> &[PhysReg] {
        self.read_registers.get_or_init(|| {
            let used = self.function.instrs().flat_map(Instr::regs).flat_map(|operand| abi::dwords(operand.reg));
            let vectors = [RegFile::Vgpr, RegFile::Agpr]
                .into_iter()
                .flat_map(|file| (0..256).map(move |at| PhysReg::tuple(file, at, 1)));
            let owed = (0..106).map(PhysReg::sgpr).chain(vectors.filter(|_| self.frame.stage == Stage::LaidOut));
            let owed = owed.filter(|reg| Convention::of(self.function).preserves(*reg, self.target));
            // A shader that falls off its last block, and a whole-wave function, may leave something in any register.
            let last = self.function.blocks.last().into_iter().flat_map(|block| &block.instrs);
            let shows_all = !last.map(|instr| Kind::of(instr.opcode)).any(Kind::ends_block)
                || abi::calling_convention(self.function) == "amdgpu_gfx_whole_wave";
            let all = (0..106).map(PhysReg::sgpr).chain((0..256).map(|at| PhysReg::tuple(RegFile::Vgpr, at, 1)));
            let unlisted = abi::whole_wave_registers(self.function).chain([PhysReg::M0]);
            used.chain(owed)
                .chain(all.filter(|_| shows_all))
                .chain(unlisted)
                .map(Part::from)
                .collect::<RegSet>()
                .dwords()
        })
    }

    /// Whether `reg` goes into a descriptor or a call's target. Instruction selection puts those in scalar registers
    /// even where the lanes disagree, and leaves it to a waterfall loop to serve each.
    pub(crate) fn feeds_descriptor(&self, reg: Reg) -> bool {
        let Reg::Virt(reg) = reg else { return false };
        let feeders = self.descriptors.get_or_init(|| {
            let mut defs = FxHashMap::<Reg, Vec<&Instr>>::default();
            for instr in self.function.instrs() {
                instr.regs().filter(|def| def.is_def()).for_each(|def| defs.entry(def.reg).or_default().push(instr));
            }
            let is_scalar = |reg: &VReg| crate::place::is_scalar(*reg, self.function);
            let (mut found, mut pending) =
                (FxHashSet::default(), Vec::from_iter(self.function.instrs().flat_map(per_lane_scalars)));
            while let Some(used) = pending.pop() {
                if matches!(used, Reg::Virt(reg) if is_scalar(&reg) && found.insert(reg)) {
                    let sources = defs.get(&used).into_iter().flatten().flat_map(|instr| instr.regs());
                    pending.extend(sources.filter(|source| !source.is_def()).map(|source| source.reg));
                }
            }
            found
        });
        feeders.contains(&reg)
    }
}

/// The operands of `instr` among which a waterfall loop may have to serve some.
fn per_lane_scalars(instr: &Instr) -> impl Iterator<Item = Reg> {
    let is_served = match Kind::of(instr.opcode) {
        Kind::Memory(op) => matches!(op.addressing, Addressing::Buffer(_)),
        Kind::Other(effects) => matches!(effects, Effects::ReadsMemory | Effects::LaneMemory),
        kind => kind == Kind::Call,
    };
    let operands = if is_served { instr.explicit() } else { &[] };
    operands.iter().filter_map(Operand::as_reg).filter(|used| !used.is_def()).map(|used| used.reg)
}
