//! Reads the counts out of a wait.

use smallvec::{SmallVec, smallvec};
use waveproof_isa::decode::waits::{Counter, WaitForm};
use waveproof_isa::target::Generation;
use waveproof_mir::{Instr, Operand, Reg, RegFile};

/// Each counter is waited for until it is at most that count.
pub(super) type Counts = SmallVec<[(Counter, u8); 3]>;

pub(super) fn idle() -> Counts {
    Counter::ALL.into_iter().map(|counter| (counter, 0)).collect()
}

/// `None` where the counts are not in the text. A count at the counter's limit waits for nothing, and is left out.
pub(super) fn counts(form: WaitForm, instr: &Instr, generation: Generation) -> Option<Counts> {
    let mut counts = match (form, instr.explicit()) {
        (WaitForm::LoadsToLds, _) => Counts::new(),
        (WaitForm::Idle, _) => idle(),
        // gfx12 keeps the old opcode as another name for `S_WAIT_IDLE`.
        (WaitForm::Packed, _) if generation >= Generation::Gfx12 => idle(),
        (_, [Operand::Imm(bits)]) => fields(form, *bits, generation),
        (_, [Operand::Other(text)]) => named(text)?,
        // The hardware adds the register to the count.
        (_, [Operand::Reg(added), Operand::Imm(bits)]) => match added.reg {
            Reg::Phys(reg) if reg.file == RegFile::Null => fields(form, *bits, generation),
            _ => return None,
        },
        _ => return None,
    };
    counts.retain(|(counter, count)| *count < counter.limit(generation));
    Some(counts)
}

fn fields(form: WaitForm, bits: i64, generation: Generation) -> Counts {
    let field = |counter: Counter, shift: u32| (counter, (bits >> shift) as u8 & counter.limit(generation));
    match form {
        WaitForm::One(counter) => smallvec![field(counter, 0)],
        WaitForm::WithLds(counter) => smallvec![field(counter, 8), field(Counter::Lds, 0)],
        _ if generation >= Generation::Gfx11 => {
            smallvec![field(Counter::Load, 10), field(Counter::Export, 0), field(Counter::Lds, 4)]
        }
        _ => {
            // gfx9 widened `vmcnt` by two bits at the top of the word.
            let loads = (bits & 0xf | bits >> 10 & 0x30) as u8 & Counter::Load.limit(generation);
            smallvec![(Counter::Load, loads), field(Counter::Export, 4), field(Counter::Lds, 8)]
        }
    }
}

/// Releases after 22 print `.Vmcnt_1_Lgkmcnt_0`.
fn named(text: &str) -> Option<Counts> {
    let mut words = text.strip_prefix('.')?.split('_');
    let mut counts = Counts::new();
    while let Some(name) = words.next() {
        let counter = match name {
            "AllOff" => continue,
            "Vmcnt" | "Loadcnt" => Counter::Load,
            "Storecnt" => Counter::Store,
            "Lgkmcnt" | "Dscnt" => Counter::Lds,
            "Expcnt" => Counter::Export,
            _ => return None,
        };
        counts.push((counter, words.next()?.parse().ok()?));
    }
    Some(counts)
}
