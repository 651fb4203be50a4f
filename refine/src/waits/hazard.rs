//! The rules for one function: nothing is touched while an access holds it, and a return leaves nothing to wait for.

use smallvec::SmallVec;
use waveproof_isa::decode::waits::{Class, Counter};
use waveproof_isa::decode::{Exit, Family, Kind, is_unsent};
use waveproof_isa::target::{Feature, Target};
use waveproof_mir::{Instr, Operand, PhysReg, RegFile, RegOperand};

use super::access::{self, Access};
use super::fault::{Fault, Reason};
use super::flight::{self, Flight, Reading};
use super::memory::{self, LdsUse};
use super::program::{Program, Step};

/// The first fault against each rule. Hand-written MIR often keeps the first rule and ignores the calling convention.
#[derive(Default)]
pub(super) struct Hazards {
    /// Against the function's own accesses.
    pub own: Option<Fault>,
    /// Against the caller's.
    pub entry: Option<Fault>,
    pub exit: Option<Fault>,
}

impl Hazards {
    pub fn of(program: &Program, reading: Reading) -> Hazards {
        let mut hazards = Hazards::default();
        // Nothing waits for most stores, so they would pile up along the function.
        let returns = program.steps.iter().any(|step| step.class == Class::Return);
        let matters = |step: &Step| {
            let mut accesses = program.accesses[step.accesses.clone()].iter().map(|issued| &issued.access);
            accesses.any(|access| access.holds_something() || returns && access.counter.is_drained_by_callee())
        };
        flight::for_each_step(program, reading, matters, |index, flights| {
            let step = &program.steps[index];
            if !flights.is_empty() && !matches!(step.class, Class::Nothing | Class::Wait(_)) {
                hazards.visit(program, step, flights);
            }
        });
        hazards
    }

    pub fn first(self) -> Option<Fault> {
        self.own.or(self.entry).or(self.exit)
    }

    fn visit(&mut self, program: &Program, step: &Step, flights: &[Flight]) {
        let touched = touched(step, program.target);
        let lds = access::lds_use(step.instr, step.class, program.target);
        for &flight in flights {
            let (held, issuer) = (&program.accesses[flight.access].access, program.issuer(flight.access));
            let slot = match issuer {
                None => &mut self.entry,
                Some(_) if step.class == Class::Return => &mut self.exit,
                Some(_) => &mut self.own,
            };
            if slot.is_some() {
                continue;
            }
            let shares_lds = || {
                let conflicts = held.lds.zip(lds).is_some_and(|uses| uses != (LdsUse::Read, LdsUse::Read));
                conflicts && issuer.is_some_and(|transfer| memory::may_share_lds(transfer.instr, step.instr))
            };
            // An invalidation writes no register, and the caller's loads queue up behind it.
            let is_invalidation = || issuer.is_some_and(|step| step.class == Class::Cache(Some(Counter::Load)));
            let (reason, action) = if step.class == Class::Return
                && held.counter.is_drained_by_callee()
                && !is_invalidation()
            {
                (Reason::Return, "returns".into())
            } else if let Some(touch) = touched.iter().find(|touch| conflicts(program, step, touch, held)) {
                match touch.writes {
                    _ if may_leave_alone(step.instr, touch.reg) => (Reason::CannotTell, format!("names {}", touch.reg)),
                    true => (Reason::Overwritten, format!("writes {}", touch.reg)),
                    false => (Reason::Read, format!("reads {}", touch.reg)),
                }
            } else if shares_lds() {
                (Reason::Lds, "accesses LDS".into())
            } else {
                continue;
            };
            let reason = if issuer.is_some() { reason } else { Reason::Entry };
            *slot = Some(Fault::early(reason, step.instr, &action, flight, program));
        }
    }
}

/// A copy of a register to itself becomes nothing, and an export need not read a channel that it leaves out.
fn may_leave_alone(instr: &Instr, reg: PhysReg) -> bool {
    let is_it = |operand: &Operand| operand.as_reg().is_some_and(|own| own.reg == reg.into());
    let is_idle = Kind::of(instr.opcode) == Kind::Copy && instr.explicit().iter().all(is_it);
    let mut places = instr.explicit().iter().enumerate().filter(|(_, operand)| is_it(operand));
    is_idle
        || (Family::Export.has(instr) && reg.file == RegFile::Vgpr && places.all(|(index, _)| is_unsent(instr, index)))
}

struct Touch {
    reg: PhysReg,
    writes: bool,
}

fn conflicts(program: &Program, step: &Step, touch: &Touch, held: &Access) -> bool {
    let among = |regs: &[PhysReg]| regs.iter().any(|reg| reg.overlaps(touch.reg));
    let lands_later = || {
        let issued = program.accesses[step.accesses.clone()].iter().map(|issued| &issued.access);
        let mut writers = issued.filter(|access| among(&access.results)).peekable();
        held.result_order.is_some()
            && writers.peek().is_some()
            && writers.all(|new| new.result_order == held.result_order)
    };
    match touch.writes {
        true => among(&held.sources) || among(&held.results) && !lands_later(),
        false => among(&held.results),
    }
}

/// The registers that the hardware reads and writes for a step, the reads first.
fn touched(step: &Step, target: &Target) -> SmallVec<[Touch; 8]> {
    let instr = step.instr;
    // The other implicit operands only tell the compiler what is live: a tuple around a part, a call's arguments.
    let is_real = |operand: &RegOperand, reg: PhysReg| match step.class {
        _ if !operand.is_implicit() => true,
        Class::Indexed | Class::InlineAsm => true,
        // A trap handler, or the code that a jump reaches, takes its arguments without a wait.
        _ if instr.opcode == "S_TRAP" => true,
        _ if Kind::of(instr.opcode) == Kind::Exit(Exit::Jump) => true,
        Class::Call | Class::TailCall | Class::Return => false,
        _ => !matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr),
    };
    // A load into half of a register names the whole as its last operand, but only leaves the other half alone.
    let kept_half = instr.explicit().last().and_then(|operand| operand.as_reg()).filter(|last| {
        !step.accesses.is_empty() && instr.regs().next().is_some_and(|first| first.is_def() && first.reg == last.reg)
    });
    // LLVM's `d16-write-vgpr32`: arithmetic on one half of a register waits for a load into the other.
    let spans_register = Family::Vector.has(instr)
        && target.has(Feature::D16_WRITES_DWORD)
        && target.release().is_none_or(|release| release >= 22);
    let mut touched = SmallVec::<[Touch; 8]>::new();
    for operand in instr.regs().filter(|operand| operand.is_def() || !operand.is_undef()) {
        let Some(reg) = access::physical(operand).filter(|&reg| is_real(operand, reg)) else { continue };
        let reg = if operand.is_implicit() && reg == PhysReg::VCC { target.vcc() } else { reg };
        let reg = if spans_register && reg.file == RegFile::Vgpr && reg.span.len == 1 {
            PhysReg::tuple(reg.file, reg.span.start / 2, 1)
        } else {
            reg
        };
        if operand.is_def() {
            touched.push(Touch { reg, writes: true });
        } else if !kept_half.is_some_and(|kept| std::ptr::eq(kept, operand)) {
            touched.insert(0, Touch { reg, writes: false });
        }
    }
    touched
}
