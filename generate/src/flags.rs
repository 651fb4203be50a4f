//! States liveness as LLVM's verifier wants it: in live-in lists and in the flags of operands.

use waveproof_isa::decode::{Footprint, Part, Storage, is_phi};
use waveproof_isa::liveness::{Liveness, RegSet};
use waveproof_mir::{Function, PhysReg, RegFile, RegFlags, RegOperand};

/// The files whose liveness LLVM tracks, in the order in which live-ins are listed.
const TRACKED: [RegFile; 5] = [RegFile::Scc, RegFile::Vcc, RegFile::Sgpr, RegFile::Agpr, RegFile::Vgpr];

pub(crate) fn is_tracked(part: &Part) -> bool {
    match part.storage {
        Storage::File(file) => TRACKED.contains(&file),
        Storage::Virtual(_) => true,
    }
}

/// The dwords of `live` that belong in a list of live-ins.
pub(crate) fn tracked_dwords(live: &RegSet) -> Vec<PhysReg> {
    let dwords = live.dwords();
    TRACKED.iter().flat_map(|&file| dwords.iter().copied().filter(move |dword| dword.file == file)).collect()
}

/// Sets `dead` and, on partial defs, `undef`; and `killed` if `kills`. `reserved` registers get no flags.
pub(crate) fn set_flags(function: &mut Function, liveness: &Liveness, kills: bool, reserved: &RegSet) {
    for (index, mut live) in liveness.live_out.iter().cloned().enumerate() {
        let mut instrs = std::mem::take(&mut function.blocks[index].instrs);
        let whole =
            |reg: &RegOperand| Part::whole(reg.reg, function).filter(|all| is_tracked(all) && !reserved.meets(*all));
        for instr in instrs.iter_mut().rev() {
            for def in instr.regs_mut().filter(|reg| reg.is_def()) {
                def.flags.set(RegFlags::DEAD, whole(def).is_some_and(|all| !live.meets(all)));
            }
            let footprint = Footprint::listed(instr, function);
            footprint.writes.iter().for_each(|&part| live.remove(part));
            let kills = kills && !is_phi(instr);
            for reg in instr.regs_mut() {
                let whole = whole(reg);
                let unneeded = whole.is_some_and(|all| !live.meets(all));
                if whole.is_none() {
                    reg.flags -= RegFlags::RENAMABLE;
                }
                if !reg.is_def() {
                    reg.flags.set(RegFlags::KILLED, kills && unneeded && !reg.is_undef());
                } else if reg.sub.is_some() {
                    reg.flags.set(RegFlags::UNDEF, unneeded);
                }
            }
            footprint.reads.iter().for_each(|&part| live.insert(part));
        }
        function.blocks[index].instrs = instrs;
    }
}
