//! What `llc -print-changed` and `-print-after-all` write of machine functions.
//!
//! A dump has the code, the live-ins and the sizes of stack objects. It lacks the embedded IR, `machineFunctionInfo`,
//! most of `frameInfo`, the kinds of stack objects and the names of register masks, so it is not yet MIR.

use super::cursor::Scan;
use super::{Fault, ParseError, body, excerpt, limits, raw_lines};
use crate::{Function, Instr, Operand, Reg, StackKind, StackObject, StackRef, VReg};

const HEADING: &str = "*** IR Dump After ";
pub(super) const TITLE: &str = "# Machine code for function ";
const END: &str = "\n# End machine code for function ";
const UNCHANGED: &str = " omitted because no change";

/// One run of a pass on one function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Dump<'a> {
    /// The pass's name on the command line or, under the new pass manager, its class.
    pub pass: &'a str,
    pub is_new_pass_manager: bool,
    pub function: &'a str,
    /// From the title on. `None` where `llc` says that nothing changed, which it also says of passes on IR.
    pub text: Option<&'a str>,
}

impl<'a> Dump<'a> {
    /// The dumps in `llc`'s standard error. Those of IR, and one that is cut short, are left out.
    pub fn all(output: &'a str) -> impl Iterator<Item = Dump<'a>> {
        memchr::memmem::find_iter(output.as_bytes(), HEADING).filter_map(|at| {
            let line_start = output[..at].strip_suffix("# ").unwrap_or(&output[..at]);
            (line_start.is_empty() || line_start.ends_with('\n')).then(|| Dump::at(&output[at + HEADING.len()..]))?
        })
    }

    fn at(text: &'a str) -> Option<Dump<'a>> {
        let (heading, rest) = text.split_once('\n')?;
        let heading = heading.trim_end_matches(':').strip_suffix(" ***")?;
        let (label, function, text) = if let Some(heading) = heading.strip_suffix(UNCHANGED) {
            let at = heading.find(") on ").map(|at| at + 1).or(heading.find(" on "))?;
            (&heading[..at], &heading[at + " on ".len()..], None)
        } else {
            let function = rest.strip_prefix(TITLE)?.lines().next()?.rsplit_once(':')?.0;
            let label = heading.strip_suffix(function).and_then(|label| label.strip_suffix(" on "));
            let end = memchr::memmem::find(rest.as_bytes(), END.as_bytes())?;
            (label.unwrap_or(heading), function, Some(&rest[..end]))
        };
        let name = label.strip_suffix(')').and_then(|label| label.rsplit_once('(')).map(|(_, name)| name);
        Some(Dump { pass: name.unwrap_or(label), is_new_pass_manager: name.is_none(), function, text })
    }

    /// The function as far as a dump's text tells. A register mask keeps its text, `<regmask ...>`. A virtual register
    /// that only the live-ins name has no class.
    pub fn parse(name: &str, text: &str) -> Result<Function, ParseError> {
        function(name, text).map_err(|fault| fault.in_file("<dump>"))
    }
}

fn function(name: &str, text: &str) -> Result<Function, Fault> {
    if text.len() > limits::FUNCTION_BYTES {
        let message = format!("the function is larger than the limit of {} MiB", limits::FUNCTION_BYTES >> 20);
        return Err(Fault::at(1, message));
    }
    let mut function = Function { name: name.to_owned(), ..Function::default() };
    let mut lines = raw_lines(text).map(without_slot_index).zip(1..).peekable();
    let properties = lines.next().and_then(|(title, _)| title.rsplit_once(':')).map_or("", |(_, list)| list);
    let mut fixed_objects = 0;
    while let Some((line, number)) = lines.next_if(|(line, _)| !line.starts_with("bb.")) {
        let fail = |message| Fault::at(number, message);
        if let Some(row) = line.trim().strip_prefix("fi#") {
            function.stack.extend(stack_object(row, &mut fixed_objects).map_err(fail)?);
        } else if let Some(list) = line.trim().strip_prefix("Function Live Ins: ") {
            function.liveins = list.split(", ").map(livein).collect::<Scan<_>>().map_err(fail)?;
        }
    }
    function.stack.sort_by_key(|object| object.id.fixed);
    // The brace that opens a bundle stands behind the comment that gives the source location.
    let parts = lines.flat_map(|(line, number)| {
        let opens = line.ends_with(" {\n") && line.contains(" debug-location ");
        std::iter::once((line, number)).chain(opens.then_some(("{", number)))
    });
    body::read(&mut function, parts)?;
    for block in &mut function.blocks {
        block.successors.get_or_insert_default();
        block.instrs.iter_mut().for_each(as_in_mir);
    }
    set_properties(&mut function, properties);
    Ok(function)
}

fn without_slot_index(line: &str) -> &str {
    let index = line.bytes().take_while(u8::is_ascii_alphanumeric).count();
    line[index..].strip_prefix('\t').unwrap_or(line)
}

/// Reads `-1: id=1 size=4, align=4, fixed, at location [SP+8]`. A dead object gives nothing.
fn stack_object(row: &str, fixed_objects: &mut i64) -> Scan<Option<StackObject>> {
    let bad = || format!("expected a frame object, found '{}'", excerpt(row));
    let (index, fields) = row.split_once(": ").ok_or_else(bad)?;
    let index: i64 = index.parse().map_err(|_| bad())?;
    // Fixed objects come first and count up to -1. MIR counts them from 0.
    *fixed_objects = (*fixed_objects).max(index.saturating_neg());
    let id = u32::try_from(if index < 0 { index + *fixed_objects } else { index }).map_err(|_| bad())?;
    let mut object = StackObject { id: StackRef { fixed: index < 0, id }, offset: -1, ..StackObject::default() };
    object.sgpr_spill = fields.starts_with("id=1 ");
    for field in fields.trim_start_matches("id=1 ").split(", ") {
        match field.split_once(['=', '[']) {
            Some(("size", size)) => object.size = size.parse().map_err(|_| bad())?,
            Some(("align", bytes)) => object.alignment = Some(bytes.parse().map_err(|_| bad())?),
            Some(("at location ", "SP]")) => object.offset = 0,
            Some(("at location ", place)) => {
                object.offset = place.trim_start_matches("SP").trim_end_matches(']').parse().map_err(|_| bad())?;
            }
            None if field == "dead" => return Ok(None),
            None if field == "variable sized" && index >= 0 => object.kind = StackKind::VariableSized,
            None if field == "variable sized" || field == "fixed" => {}
            _ => return Err(bad()),
        }
    }
    Ok(Some(object))
}

/// Reads `$vgpr0 in %8`.
fn livein(text: &str) -> Scan<(Reg, Option<VReg>)> {
    let Some((reg, copy)) = text.split_once(" in ") else { return Ok((text.parse()?, None)) };
    let Reg::Virt(copy) = copy.parse()? else { return Err(format!("'{}' is no virtual register", excerpt(copy))) };
    Ok((reg.parse()?, Some(copy)))
}

fn as_in_mir(instr: &mut Instr) {
    // MIR shows ties only where the opcode does not imply them all.
    if !instr.opcode.starts_with("INLINEASM") && !instr.regs().any(|reg| reg.is_implicit() && reg.tied_def.is_some()) {
        instr.regs_mut().for_each(|reg| reg.tied_def = None);
    }
    for operand in &mut instr.operands {
        if let Operand::Other(text) = operand
            && text.starts_with("<regmask")
        {
            *operand = Operand::RegMask(std::mem::take(text));
        }
    }
}

/// Gives the keys that the reader of MIR keeps.
fn set_properties(function: &mut Function, list: &str) {
    let has = |name| list.split(',').any(|property| property.trim() == name);
    function.tracks_reg_liveness = has("TracksLiveness");
    let keys = [
        ("legalized", "true", has("Legalized")),
        ("regBankSelected", "true", has("RegBankSelected")),
        ("selected", "true", has("Selected")),
        ("failedISel", "true", has("FailedISel")),
        ("noPhis", "false", !has("NoPHIs")),
        ("isSSA", "false", !has("IsSSA")),
        ("noVRegs", "false", !has("NoVRegs") && function.vregs.is_empty()),
        ("failsVerification", "true", has("FailsVerification")),
        ("tracksDebugUserValues", "true", has("TracksDebugUserValues")),
    ];
    let present = keys.into_iter().filter(|(.., is_present)| *is_present);
    function.other_keys = present.map(|(key, value, _)| (key.into(), value.into())).collect();
}
