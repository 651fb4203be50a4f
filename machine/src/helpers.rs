//! Works out, backwards, which instructions have to run in lanes that are not live.
//!
//! Until `si-wqm`, that is only implied: by `STRICT_WWM`, `STRICT_WQM` and `WQM` on a value, and by a pixel shader's
//! samples, which take derivatives across a quad.

use rustc_hash::FxHashMap;
use waveproof_isa::abi;
use waveproof_isa::alias::address_space;
use waveproof_isa::decode::{
    self, Addressing, Effects, Footprint, Helpers, Inert, Kind, LaneControl, Marks, Part, Storage,
};
use waveproof_isa::flow::Graph;
use waveproof_isa::liveness::{RegSet, hand_back};
use waveproof_isa::table::{self, Encoding, Role, Traits};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegOperand};

use crate::operands::plain;

/// Instructions are known by their block and their position in it.
pub(crate) struct Demand {
    pub needs: FxHashMap<(usize, usize), Helpers>,
    /// For each block, the first position from which nothing that needs whole quads can be reached.
    pub exact_from: Vec<usize>,
    /// Whether the helper lanes may be others than those that fill up the quads at entry.
    pub changes_helpers: bool,
}

struct Analysis<'a> {
    function: &'a Function,
    target: &'a Target,
    graph: &'a Graph,
}

impl Demand {
    /// `None` if nothing needs helper lanes, or the code turns them on itself.
    pub fn of(function: &Function, target: &Target, graph: &Graph) -> Option<Demand> {
        let is_pixel_shader = abi::calling_convention(function) == "amdgpu_ps";
        let has = |wanted: &dyn Fn(&Instr) -> bool| function.instrs().any(wanted);
        let marks = |instr: &Instr, helpers| Kind::of(instr.opcode) == Kind::Lanes(LaneControl::Needs(helpers));
        let samples = |instr: &Instr| is_pixel_shader && decode::takes_derivatives(instr.opcode);
        let loads_quads = |instr: &Instr| decode::loads_for_quad(instr.opcode);
        let is_marked = has(&|instr| {
            matches!(Kind::of(instr.opcode), Kind::Lanes(LaneControl::Needs(_))) || samples(instr) || loads_quads(instr)
        });
        if !is_marked || has(&decode::turns_helpers_on) {
            return None;
        }
        let needs_quads = has(&|instr| marks(instr, Helpers::Quad) || samples(instr));
        let is_quad_root = |instr: &Instr| {
            marks(instr, Helpers::Quad)
                || samples(instr)
                || (needs_quads
                    && matches!(Kind::of(instr.opcode), Kind::Lanes(LaneControl::SoftQuad | LaneControl::SetInactive)))
        };
        let analysis = Analysis { function, target, graph };
        let exact_from = analysis.exact_from(&is_quad_root);
        // Helper lanes have to take the branches that lead to where they are needed, and may load what they have stored.
        let steers = |at: (usize, usize), instr: &Instr| {
            let kind = Kind::of(instr.opcode);
            let writes_exec = decode::writes_exec(instr) && kind != Kind::Inert(Inert::Debug);
            at.1 < exact_from[at.0] && (writes_exec || kind.transfers_control() || stores_to_scratch(instr))
        };
        let quads = analysis
            .feeding(Helpers::Quad, &|at, instr| (is_quad_root(instr) || steers(at, instr)).then_some(!samples(instr)));
        let strict_quads = analysis.feeding(Helpers::StrictQuad, &|_, instr| {
            if loads_quads(instr) { Some(true) } else { marks(instr, Helpers::StrictQuad).then_some(false) }
        });
        let wave = analysis.feeding(Helpers::Wave, &|_, instr| marks(instr, Helpers::Wave).then_some(false));
        let changes_helpers = has(&|instr| {
            use LaneControl::*;
            matches!(Kind::of(instr.opcode), Kind::Lanes(Demote | InitExec | InitExecFromInput | InitWholeWave))
        });
        let needs = quads.into_iter().chain(strict_quads).chain(wave).collect();
        Some(Demand { needs, exact_from, changes_helpers })
    }
}

fn stores_to_scratch(instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    let is_private = instr.mem.iter().any(|mem| mem.address_space == Some(address_space::PRIVATE));
    op.writes()
        && match op.addressing {
            Addressing::Scratch { .. } => true,
            Addressing::Buffer(_) => is_private && !Marks::EXACT.on(instr),
            _ => false,
        }
}

/// Whether what `instr` gives in the live lanes depends on which others are on. A compare aside.
pub(crate) fn sees_other_lanes(instr: &Instr, kind: Kind, target: &Target) -> bool {
    let names_exec = instr.regs().any(|used| {
        matches!(used.reg, Reg::Phys(PhysReg { file: RegFile::Exec, .. })) && (!used.is_implicit() || kind == Kind::Nop)
    });
    names_exec
        || match table::form_of(instr, target) {
            Some(form) => {
                form.row.is(Traits::CROSS_LANE)
                    || matches!(form.encoding, Encoding::Dpp | Encoding::E64Dpp | Encoding::PackedDpp)
            }
            None => matches!(kind, Kind::Other(Effects::None | Effects::ReadsMemory | Effects::ReadsLds)),
        }
}

/// Where `instr` puts its mask, if it is a vector compare.
pub(crate) fn compared_into(instr: &Instr, target: &Target) -> Option<RegOperand> {
    let form = table::form_of(instr, target).filter(|form| form.row.is(Traits::VECTOR) && form.row.dst.is_none())?;
    match form.slots.iter().position(|slot| slot.role == Role::MaskDst) {
        Some(index) => instr.operands.get(index)?.as_reg().copied(),
        None => (!form.row.is(Traits::NO_MASK_DST)).then(|| plain(target.vcc())),
    }
}

type Roots<'r> = &'r dyn Fn((usize, usize), &Instr) -> Option<bool>;

impl Analysis<'_> {
    fn exact_from(&self, is_root: &dyn Fn(&Instr) -> bool) -> Vec<usize> {
        let blocks = &self.function.blocks;
        let mut exact_from: Vec<usize> =
            blocks.iter().map(|block| block.instrs.iter().rposition(is_root).map_or(0, |at| at + 1)).collect();
        let mut pending: Vec<usize> = (0..blocks.len()).filter(|&block| exact_from[block] > 0).collect();
        while let Some(block) = pending.pop() {
            let earlier = self.graph.predecessors[block].iter().copied();
            pending.extend(
                earlier.filter(|&earlier| std::mem::replace(&mut exact_from[earlier], usize::MAX) != usize::MAX),
            );
        }
        exact_from
    }

    /// The instructions that the roots' sources are computed by. A root that says true runs in those lanes itself.
    fn feeding(&self, helpers: Helpers, roots: Roots<'_>) -> FxHashMap<(usize, usize), Helpers> {
        let (function, blocks) = (self.function, &self.function.blocks);
        let (mut found, mut wanted_out) = (FxHashMap::default(), vec![RegSet::default(); blocks.len()]);
        let mut pending: Vec<usize> = (0..blocks.len()).collect();
        while let Some(block) = pending.pop() {
            let (mut wanted, mut phis) = (wanted_out[block].clone(), Vec::new());
            for (position, instr) in blocks[block].instrs.iter().enumerate().rev() {
                let (footprint, root) =
                    (Footprint::real(instr, function, self.target), roots((block, position), instr));
                let is_wanted =
                    footprint.writes.iter().any(|&part| wanted.meets(part)) && !decode::shuns_helpers(instr.opcode);
                if is_wanted || root == Some(true) {
                    found.insert((block, position), helpers);
                }
                footprint.writes.iter().for_each(|&part| wanted.remove(part));
                if is_wanted && decode::is_phi(instr) {
                    phis.extend(instr.regs().filter(|source| !source.is_def()));
                } else if is_wanted || root.is_some() {
                    self.sources(instr, &footprint, helpers).into_iter().for_each(|part| wanted.insert(part));
                }
            }
            for &earlier in &self.graph.predecessors[block] {
                if hand_back(function, [earlier, block], &wanted, &phis, &mut wanted_out[earlier]) {
                    pending.push(earlier);
                }
            }
        }
        found
    }

    /// `V_SET_INACTIVE` takes its first source from the live lanes alone. Exec and the mode have no lanes.
    fn sources(&self, instr: &Instr, footprint: &Footprint, helpers: Helpers) -> Vec<Part> {
        if Kind::of(instr.opcode) == Kind::Lanes(LaneControl::SetInactive) && helpers == Helpers::Wave {
            let inactive = decode::set_inactive_sources(instr).map(|[_, inactive]| inactive).and_then(Operand::as_reg);
            return Vec::from_iter(inactive.and_then(|reg| Part::of(reg, self.function)));
        }
        let has_lanes = |part: &Part| !matches!(part.storage, Storage::File(RegFile::Exec | RegFile::Mode));
        footprint.reads.iter().copied().filter(has_lanes).collect()
    }
}
