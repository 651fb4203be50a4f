//! What the hardware takes from the operands of a message or a barrier. A replay compares no more, and a proof all.

use waveproof_isa::decode::{self, Family, Marks, Named};
use waveproof_isa::value::Val;
use waveproof_mir::{Instr, Operand, PhysReg};

use crate::operands::plain;
use crate::run::Machine;
use crate::{Observed, Result, Shape};

impl<'d> Machine<'_, 'd> {
    /// Whether it is a barrier instruction at which no other wave acts: there is none, or it only keeps the books.
    pub(crate) fn meets_no_wave(&self, instr: &Instr) -> bool {
        let synchronizes =
            [Named::Barrier, Named::BarrierSignal, Named::BarrierWait].iter().any(|named| named.is(instr));
        Marks::BARRIER.on(instr) && Family::Scalar.has(instr) && (self.settings.is_one_wave || !synchronizes)
    }

    /// `uses` are all its operands.
    pub(crate) fn payload(&mut self, instr: &Instr, mut uses: Vec<Observed<'d>>) -> Result<Vec<Observed<'d>>> {
        let bits = decode::payload_bits(instr, self.wave.target);
        let implicit = uses.iter_mut().skip(instr.explicit().len()).flat_map(|it| &mut it.pieces);
        implicit.filter(|piece| piece.width() == 32).for_each(|m0| *m0 = *m0 & u64::from(bits));
        let Some(field) = instr.explicit().iter().find_map(Operand::as_imm) else { return Ok(uses) };
        let field = self.wave.constant(16, field as u64 & 0xffff);
        if Named::GlobalWaveSync.is(instr) {
            let base = self.wave.read_scalar(&Operand::Reg(plain(PhysReg::M0)), 32)?.extract(16, 6);
            let exec = self.wave.exec();
            // Which lane counts if none is on is not certain.
            let first = |data: Val<'d>| exec.eq(0).select(data.lit(0), data.at_lane(exec.first_lane()));
            let data = uses.iter().filter(|it| it.shape == Shape::Vector);
            let count = data.map(|it| Observed::new("the number of waves", Shape::Scalar, first(it.pieces[0])));
            let resource = Observed::new("the GWS resource", Shape::Scalar, base + field.trunc(6));
            return Ok(count.chain([resource]).collect());
        }
        if Named::Message.is(instr) || Named::BarrierWait.is(instr) {
            uses[0] = Observed::new("an operand", Shape::Scalar, field);
        }
        Ok(uses)
    }
}
