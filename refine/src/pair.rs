//! Two functions that are to be compared, and one way to run them.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{Frame, Stage};
use waveproof_isa::alias::IrModule;
use waveproof_isa::decode::waits::{is_final, is_timing};
use waveproof_isa::decode::{self, Addressing, Effects, Inert, Kind, LaneControl, frees_vgprs, partly_written};
use waveproof_isa::generic::Guide;
use waveproof_isa::table;
use waveproof_isa::target::{Feature, Target};
use waveproof_isa::value::Domain;
use waveproof_machine::{
    self as machine, Access, Cells, Ignored, Inheritance, Liberties, Loops, Program, Readdressing, Run, Settings, Skips,
};
use waveproof_mir::{Function, Instr, InstrFlags, Reg, VRegInfo};

use crate::accesses::Heritage;
use crate::induction::{Invariant, Invariants};
use crate::{Assumption, Layout, Outcome, Verdict, generic, inspect, layout, rereads};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    Before,
    After,
}

bitflags::bitflags! {
    /// What the pass is there to do, where that is known and the text of the pair cannot tell.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Duties: u16 {
        /// It turns fences and orderings into waits, cache operations and cache bits.
        const LOWERS_MEMORY_MODEL = 1;
        const SETS_PRIORITY = 2;
        const INSERTS_WAITS = 4;
        /// It turns on the helper lanes that the input only implies.
        const LOWERS_HELPERS = 8;
        const COVERS_HAZARDS = 16;
        /// It gives each call the mask of what its callee, once compiled, really preserves.
        const PROPAGATES_MASKS = 32;
        /// It prints each metadata node under the number that it had.
        const KEEPS_METADATA = 64;
        /// The input is the translation of the IR that the output was compiled from, so passes on IR have run too.
        const TRANSLATES = 128;
        /// It is a pass of GlobalISel in a real compile, where the header says what the registers hold.
        const SELECTS = 256;
        /// No pass comes after it, so nothing will act on the output's annotations.
        const FINISHES = 512;
        /// Like the machine passes of `llc`, it knows the IR only through alias analysis.
        const IGNORES_IR = 1024;
        /// It gives registers second defs. A compile has no PHI left by then, but a test may.
        const LEAVES_SSA = 2048;
        /// It comes after the pass that inserts waits, although the input may have needed none.
        const FOLLOWS_WAITS = 4096;
        /// It lets a shader fall into its epilog, once no pass needs the list of its results.
        const LOWERS_EPILOG = 8192;
    }
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub target: &'a Target,
    /// The IR that the input's memory operands refer to.
    pub module: Option<&'a IrModule>,
    pub duties: Duties,
}

pub struct Pair<'f> {
    pub programs: [Program<'f>; 2],
    pub target: &'f Target,
    pub(crate) duties: Duties,
    pub(crate) stages: [Stage; 2],
    /// What the text alone says against the output: `invalid`, or `unknown` for a difference that is not understood.
    pub(crate) objection: Option<Outcome>,
    ignored: Ignored,
    keeps_wide_constants: bool,
    has_flat: bool,
    mixes_flat: bool,
    /// The input's kept halves are in doubt only so that they match those of the output.
    may_keep_halves: bool,
    keeps_opaque_parts: bool,
    /// See [`generic::licences::partial`].
    pub(crate) partial_licences: InstrFlags,
    /// Why no state can refute the pair, if none can.
    pub(crate) doubt: Option<&'static str>,
}

/// A guess at how the two functions correspond. Each is sound, or holds under the assumption that it names.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub rounds: Rounds<'a>,
    /// The input takes just the optional skips that the output takes.
    pub mirrors_skips: bool,
    pub copies_all_lanes: bool,
    /// The output's accesses have what the input promises of their addresses, in place of their own memory operands.
    pub inherits_claims: bool,
    pub unmarked_is_volatile: bool,
    /// The input fuses what it may.
    pub fuses: bool,
    /// Among the results that a generic opcode of the input may give, it gives one that this shows.
    pub guide: Option<&'a dyn Guide>,
    /// The output of a generic input runs with the input's term for each address that this matches.
    pub aligner: Option<generic::Aligner<'a>>,
    /// The input may run in helper lanes what does not need them.
    pub helpers_may_run: bool,
    /// Loops are cut before the terminators of their heads.
    pub cuts_late: bool,
    /// The counters of unrolled loops may leap ahead, which asks more of the output than the plain reading.
    pub leaps: bool,
}

#[derive(Clone, Copy)]
pub enum Rounds<'a> {
    Unroll(u32),
    Count(u32),
    Induction(&'a Invariants),
}

impl<'a> Reading<'a> {
    pub fn new(rounds: Rounds<'a>) -> Reading<'a> {
        let (mirrors_skips, copies_all_lanes, inherits_claims, unmarked_is_volatile, fuses) = Default::default();
        let (helpers_may_run, cuts_late, leaps) = Default::default();
        Reading {
            rounds,
            mirrors_skips,
            copies_all_lanes,
            inherits_claims,
            unmarked_is_volatile,
            fuses,
            helpers_may_run,
            cuts_late,
            leaps,
            guide: None,
            aligner: None,
        }
    }
}

/// Both functions, run under one reading.
pub struct Runs<'a, 'd> {
    pub(crate) pair: &'d Pair<'d>,
    pub(crate) layout: &'d Layout<'d>,
    pub(crate) reading: Reading<'a>,
    pub(crate) runs: [Run<'d>; 2],
    pub(crate) readdressed: Vec<generic::Readdressed<'d>>,
}

impl<'d> Runs<'_, 'd> {
    pub fn of(&self, side: Side) -> &Run<'d> {
        &self.runs[side as usize]
    }
}

/// Those that their encoding cannot hold.
fn wide_constants(function: &Function, target: &Target) -> FxHashSet<i64> {
    let slots = |instr| table::form_of(instr, target).into_iter().flat_map(|form| &form.slots);
    let operands = function.instrs().flat_map(|instr| slots(instr).zip(&instr.operands));
    operands.filter_map(|(slot, operand)| operand.as_imm().filter(|&value| slot.overflows(value, target))).collect()
}

impl<'f> Pair<'f> {
    pub fn new(before: &'f Function, after: &'f Function, setting: Setting<'f>) -> machine::Result<Pair<'f>> {
        Pair::with_output_module(before, after, setting, setting.module)
    }

    /// For an output that refers to other IR than the input.
    pub fn with_output_module(
        before: &'f Function,
        after: &'f Function,
        setting: Setting<'f>,
        output_module: Option<&'f IrModule>,
    ) -> machine::Result<Pair<'f>> {
        let Setting { target, module, mut duties } = setting;
        let (mut frame, output) = (Frame::of(before, target), Program::new(after, target, output_module)?);
        // Where the input has no header, `llc` shows whether it takes the usual registers for a scratch descriptor.
        if before.info.is_none() && !matches!(output.frame.descriptor, Some(Reg::Phys(_))) {
            frame.descriptor = output.frame.descriptor;
        }
        let is_translated = duties.contains(Duties::TRANSLATES);
        if is_translated && frame.is_bottom {
            let placeholder = |name: &str| Reg::Named(name.into());
            frame.stack_register = placeholder("sp_reg");
            frame.descriptor = output.frame.descriptor.map(|_| placeholder("private_rsrc_reg"));
        }
        let mut programs = [Program::with_frame(before, target, module, frame)?, output];
        programs[0].facts = module
            .and_then(|module| module.facts(&before.name))
            .filter(|_| duties.intersects(Duties::TRANSLATES | Duties::SELECTS));
        programs[1].aliasing = module;
        let gaps = programs[0].gaps_in_liveins();
        let [old_gaps, new_gaps] = programs.each_mut().map(|program| program.excuse_liveins(&gaps));
        let is_generic = programs.iter().any(|program| program.is_generic) || is_translated;
        let count = |function: &Function, kinds: &[Kind]| {
            function.instrs().filter(|instr| kinds.contains(&Kind::of(instr.opcode))).count()
        };
        let (fence, lowered) = ([Kind::Other(Effects::Fence)], [Kind::Other(Effects::Cache), Kind::Inert(Inert::Wait)]);
        if !is_generic
            && count(after, &fence) == 0
            && count(after, &lowered) > count(before, &lowered)
            && !inspect::has_waits_alone_changed(before, after)
        {
            duties |= Duties::LOWERS_MEMORY_MODEL;
        }
        let mut ignored = Ignored::empty();
        ignored.set(Ignored::FENCES, duties.contains(Duties::LOWERS_MEMORY_MODEL));
        ignored.set(Ignored::PRIORITY, duties.contains(Duties::SETS_PRIORITY));
        // Hand-written functions often list no live-ins. LLVM would refuse them, so their lists say nothing.
        // The block that loads preloaded arguments comes when no pass is left to read its list.
        ignored.set(Ignored::LIVENESS, duties.contains(Duties::FINISHES));
        let is_unlisted = is_translated || !before.tracks_reg_liveness || programs[0].undeclared_use().is_some();
        ignored.set(Ignored::LIVE_INS, is_unlisted || layout::loaded_arguments(before, after).is_some());
        // LLVM's tests have constants that cannot be encoded, and its passes take all their bits. If only the output
        // has one, the pass made it, and it loses bits as it would in the object file.
        let wide = wide_constants(before, target);
        let (stages, keeps_wide_constants) = (layout::stages(&programs), !wide.is_empty());
        let is_flat = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Memory(op) if matches!(op.addressing, Addressing::Flat { generic: true, .. }));
        let is_flat_pointer = |info: &VRegInfo| info.ty.is_some_and(|ty| ty == "p0");
        let has_flat = before.instrs().chain(after.instrs()).any(is_flat) || before.vregs.values().any(is_flat_pointer);
        // Beside a global access a flat one may become global or take that in, and has to give the same term.
        let is_global = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Memory(op) if matches!(op.addressing, Addressing::Flat { generic: false, .. }));
        let flats = |function: &'f Function| function.instrs().filter(|instr| is_flat(instr)).map(|instr| instr.opcode);
        let mixes_flat = has_flat && before.instrs().any(is_global) && !flats(before).eq(flats(after));
        let writes_half = |instr: &Instr| {
            table::lookup(instr.opcode, target).is_some_and(|form| form.writes_half())
                && instr.regs().next().is_some_and(|def| !def.is_virtual())
        };
        let (objection, partial_licences, doubt) = Default::default();
        let mut pair = Pair {
            programs,
            target,
            duties,
            stages,
            objection,
            ignored,
            keeps_wide_constants,
            has_flat,
            mixes_flat,
            may_keep_halves: after.instrs().any(writes_half),
            keeps_opaque_parts: !is_generic
                && before.instrs().any(|it| decode::is_opaque(it, target) && partly_written(it).is_some()),
            partial_licences,
            doubt,
        };
        let has_more_gaps = new_gaps > old_gaps && pair.heeds_liveins();
        let gap = has_more_gaps.then(|| Outcome::because(Verdict::Unknown, "more lists of live-ins skip a register"));
        let is_wider = keeps_wide_constants && !wide_constants(after, target).is_subset(&wide);
        let wider = is_wider.then(|| Outcome::because(Verdict::Unknown, "one more constant that cannot be encoded"));
        pair.objection = inspect::objection(&pair).or(gap).or(wider);
        pair.partial_licences = generic::licences::partial(&pair);
        pair.doubt = if is_generic { generic::doubts::of_pair(&pair) } else { crate::witness::doubt(&pair) };
        Ok(pair)
    }

    /// Whether GlobalISel's opcodes or registers have a part in it.
    pub fn is_generic(&self) -> bool {
        self.programs.iter().any(|program| program.is_generic) || self.duties.contains(Duties::TRANSLATES)
    }

    pub(crate) fn has_same_loops(&self) -> bool {
        let [before, after] = self.programs.each_ref().map(|program| program.loops - program.waterfalls.len());
        before == after
    }

    pub fn doubt(&self) -> Option<&'static str> {
        self.doubt
    }

    pub fn function(&self, side: Side) -> &'f Function {
        self.programs[side as usize].function
    }

    /// How many instructions of the input and of the output pass `test`.
    pub fn counts(&self, test: &dyn Fn(&Instr) -> bool) -> [usize; 2] {
        [Side::Before, Side::After].map(|side| self.function(side).instrs().filter(|instr| test(instr)).count())
    }

    pub fn objection(&self) -> Option<&Outcome> {
        self.objection.as_ref()
    }

    /// Whether the work-group has no other wave.
    pub(crate) fn is_one_wave(&self) -> bool {
        inspect::largest_group(self.function(Side::Before)).is_some_and(|size| size <= self.target.wave_size())
    }

    pub(crate) fn heeds_liveins(&self) -> bool {
        !self.ignored.contains(Ignored::LIVE_INS)
    }

    pub(crate) fn is_laid_out_by_pass(&self) -> bool {
        self.stages[0] < Stage::LaidOut && self.stages[1] == Stage::LaidOut
    }

    pub(crate) fn settings<'a, 'd>(&self, side: Side, loops: Loops<'a, 'd>) -> Settings<'a, 'd> {
        // The output may leave its helper lanes to a later pass only if the input does.
        let is_still_implied = self.programs[0].needs_helpers() && !self.duties.contains(Duties::LOWERS_HELPERS);
        Settings {
            ignored: self.ignored,
            keeps_wide_constants: self.keeps_wide_constants,
            has_flat: self.has_flat,
            is_one_wave: self.is_one_wave(),
            mixes_flat: self.mixes_flat,
            input_has_loops: self.programs[0].loops > self.programs[0].waterfalls.len(),
            keeps_opaque_parts: self.keeps_opaque_parts,
            is_from_generic: self.is_generic(),
            implies_helpers: side == Side::Before || is_still_implied,
            ..Settings::new(loops)
        }
    }

    pub fn run<'a, 'd>(&'d self, layout: &'d Layout<'d>, reading: Reading<'a>) -> machine::Result<Runs<'a, 'd>> {
        let runs = self.run_with(layout, reading, false)?;
        let relies_on_undefined = !self.is_generic() && !rereads::are_given(&runs);
        if relies_on_undefined { self.run_with(layout, reading, true) } else { Ok(runs) }
    }

    fn run_with<'a, 'd>(
        &'d self,
        layout: &'d Layout<'d>,
        reading: Reading<'a>,
        rereads_differ: bool,
    ) -> machine::Result<Runs<'a, 'd>> {
        // Where the input can tell the live lanes from the helpers, the output may not do it by exec.
        let reads_live_mask = |instr: &Instr| Kind::of(instr.opcode) == Kind::Lanes(LaneControl::LiveMask);
        let knows_live_lanes = !self.is_generic()
            && self.programs.iter().all(Program::needs_helpers)
            && self.function(Side::Before).instrs().any(reads_live_mask);
        let run = |side: Side,
                   skips: Skips<'_>,
                   claims: Option<Inheritance<'_, 'd>>,
                   addresses: Option<Readdressing<'_, 'd>>| {
            let head = |head, cells: &Cells| match reading.rounds {
                Rounds::Induction(invariants) => Invariant::head(invariants, side, head, layout.domain(), cells),
                _ => unreachable!("only induction cuts loops"),
            };
            let loops = match reading.rounds {
                Rounds::Unroll(bound) => Loops::Unroll(bound),
                Rounds::Count(bound) => Loops::Count(bound),
                Rounds::Induction(_) => Loops::Cut(&head),
            };
            let settings = Settings {
                skips,
                claims,
                addresses,
                copies_all_lanes: reading.copies_all_lanes && side == Side::After,
                fuses: reading.fuses && side == Side::Before,
                helpers_may_run: knows_live_lanes || (reading.helpers_may_run && side == Side::Before),
                rereads_differ: rereads_differ && side == Side::After,
                identifies_generic: !self.partial_licences.is_empty(),
                doubts_kept_bits: !self.is_generic() && (side == Side::After || self.may_keep_halves),
                cuts_late: reading.cuts_late,
                awaits_epilogue: self.stages[1] < Stage::LaidOut && !self.is_generic(),
                leaps: reading.leaps && matches!(reading.rounds, Rounds::Unroll(_)),
                unmarked_is_volatile: reading.unmarked_is_volatile,
                liberties: match side {
                    Side::Before => reading.guide.map_or(Liberties::Usual, Liberties::Guided),
                    Side::After => Liberties::Output,
                },
                ..self.settings(side, loops)
            };
            machine::run(&self.programs[side as usize], &layout.starts[side as usize], settings)
        };
        let first = (!reading.mirrors_skips || reading.inherits_claims || self.is_generic())
            .then(|| run(Side::Before, Skips::All, None, None))
            .transpose()?;
        let claims = first.as_ref().filter(|_| reading.inherits_claims).map(Heritage::of);
        let inherit = |access: &Access<'d>| match (&first, &claims) {
            (Some(first), _) if self.is_generic() => Some(generic::inherited(&first.accesses, access)),
            (_, claims) => claims.as_ref()?.claims(access),
        };
        let readdressed = std::cell::RefCell::default();
        let readdress = |access: &Access<'d>| {
            let input = first.as_ref().filter(|_| self.is_generic())?;
            generic::readdress(&input.accesses, access, reading.aligner?, &readdressed)
        };
        let after = run(Side::After, Skips::All, Some(&inherit), Some(&readdress))?;
        let before = match first.filter(|_| !reading.mirrors_skips) {
            Some(before) => before,
            None => {
                run(Side::Before, Skips::Of(&Vec::from_iter(after.skips.iter().map(|(_, mask)| *mask))), None, None)?
            }
        };
        Ok(Runs { pair: self, layout, reading, runs: [before, after], readdressed: readdressed.into_inner() })
    }

    /// What a proof leaves unchecked in code whose timing or ordering the pass has changed.
    pub(crate) fn unchecked(&self) -> impl Iterator<Item = Assumption> {
        // The message that frees the VGPRs needs an `S_NOP` ahead of it.
        let is_timed = |instr: &Instr| is_timing(instr) || frees_vgprs(instr, self.target);
        let has_timing = self.programs.iter().any(|program| program.function.instrs().any(is_timed));
        // Code with its waits may be past the pass that covers hazards, and need no cover only for the order that it has.
        let input = self.function(Side::Before);
        let may_be_finished = input.instrs().any(is_final) && !input.has_virtual_registers();
        // On gfx11.5 an export needs a change of priority behind it.
        let has_priority = |instr: &Instr| Kind::of(instr.opcode) == Kind::Other(Effects::Priority);
        let has_timing = has_timing || (self.target.has(Feature::GFX11_5) && input.instrs().any(has_priority));
        let hazards = self.duties.contains(Duties::COVERS_HAZARDS) || has_timing || may_be_finished;
        let may_be_free = |instr: &Instr| instr.flags.intersects(machine::POISON_FLAGS);
        let unchecked = [
            (self.function(Side::After).instrs().any(may_be_free), Assumption::FreeResultsAgree),
            (hazards, Assumption::Hazards),
            (self.duties.contains(Duties::PROPAGATES_MASKS), Assumption::CalleeMask),
            (self.duties.contains(Duties::LOWERS_MEMORY_MODEL), Assumption::MemoryModel),
        ];
        unchecked.into_iter().filter_map(|(applies, assumption)| applies.then_some(assumption))
    }
}

impl Layout<'_> {
    pub(crate) fn domain(&self) -> &dyn Domain {
        self.starts[0].domain
    }
}
