//! The keys of a function's document.
//!
//! The document is cut at its top-level keys, so that the YAML reader sees neither the body nor the keys that are
//! only carried along.

use std::cell::RefCell;

use super::cursor::{Scan, is_name_byte};
use super::yaml::{self, Value};
use super::{Document, Fault, body, dump, excerpt, indent_of, is_blank, limits, raw_lines, schema};
use crate::newer::MODE_PREFIX;
use crate::{
    FrameInfo, Function, MachineInfo, ModeInfo, OtherKeys, Reg, StackKind, StackObject, StackRef, VReg, VRegInfo,
};

/// A top-level key with all the lines of its value.
struct Entry<'a> {
    key: &'a str,
    text: &'a str,
    /// What follows the colon.
    value: &'a str,
    line: u32,
}

impl<'a> Entry<'a> {
    fn read<T>(&self, read: impl FnOnce(&Value) -> Scan<T>) -> Result<T, Fault> {
        let word = self.value.trim_ascii();
        let value = if word.bytes().all(is_name_byte) {
            Value::Scalar(word.to_owned())
        } else {
            yaml::entry_value(&self.text.replace('\t', " "))
                .map_err(|(line, message)| Fault::at(self.line + line, message))?
        };
        read(&value).map_err(|message| Fault::at(self.line, format!("in '{}': {message}", self.key)))
    }

    /// The lines of a block scalar.
    fn block(&self) -> Option<&'a str> {
        let (first, rest) = self.value.split_once('\n').unwrap_or((self.value, ""));
        (first.trim_start().starts_with('|') || matches!(self.value.trim(), "" | "''")).then_some(rest)
    }
}

fn entries<'a>(document: &Document<'a>) -> impl Iterator<Item = Result<Entry<'a>, Fault>> {
    let text = document.text;
    let mut lines = raw_lines(text).zip(document.line..).peekable();
    let mut offset = 0;
    std::iter::from_fn(move || {
        while let Some((blank, _)) = lines.next_if(|(line, _)| is_blank(line)) {
            offset += blank.len();
        }
        let (first, line) = lines.next()?;
        let (start, indent) = (offset, indent_of(first));
        offset += first.len();
        let mut end = offset;
        let continues = |next: &str| {
            let depth = indent_of(next);
            depth > indent || is_blank(next) || next[depth..].starts_with(['-', ']', '}'])
        };
        while let Some((next, _)) = lines.next_if(|(next, _)| continues(next)) {
            offset += next.len();
            if !is_blank(next) {
                end = offset;
            }
        }
        let key = first
            .split_once(':')
            .filter(|(_, value)| value.bytes().next().is_none_or(|byte| byte.is_ascii_whitespace()));
        let key = key.map(|(key, _)| (key.len(), key.trim().trim_matches(['\'', '"'])));
        Some(match key.filter(|(_, key)| yaml::is_key(key)) {
            Some((length, key)) => {
                Ok(Entry { key, text: &text[start..end], value: &text[start + length + 1..end], line })
            }
            None => Err(not_a_key(text, first, line)),
        })
    })
}

fn not_a_key(document: &str, text: &str, line: u32) -> Fault {
    let is_ir = |line: &str| ["define ", "declare ", "target triple", "; ModuleID"].iter().any(|s| line.starts_with(s));
    if document.lines().any(|line| line.starts_with(dump::TITLE)) {
        let advice = "`llc -stop-before=PASS` and `-stop-after=PASS` write MIR, and `waveproof blame` takes the IR";
        Fault::at(line, format!("this is a dump of -print-before or -print-after, which lacks parts of MIR; {advice}"))
    } else if document.lines().any(is_ir) {
        Fault::at(line, "this is LLVM IR, not MIR; `llc -stop-before=PASS` turns it into MIR")
    } else {
        Fault::at(line, format!("expected a key of a MIR function such as 'name:', found '{}'", excerpt(text)))
    }
}

fn entry<'a>(document: &Document<'a>, key: &str) -> Option<Entry<'a>> {
    entries(document).map_while(Result::ok).find(|entry| entry.key == key)
}

pub(super) fn name(document: &Document) -> Option<String> {
    entry(document, "name")?.read(|value| value.text().map(str::to_owned)).ok()
}

pub(super) fn body<'a>(document: &Document<'a>) -> Option<&'a str> {
    entry(document, "body")?.block()
}

pub(super) fn function(document: &Document) -> Result<Function, Fault> {
    if document.text.len() > limits::FUNCTION_BYTES {
        let message = format!("the function is larger than the limit of {} MiB", limits::FUNCTION_BYTES >> 20);
        return Err(Fault::at(document.line, message));
    }
    let mut function = Function::default();
    let mut body = None;
    let mut seen = rustc_hash::FxHashSet::default();
    for entry in entries(document) {
        let entry = entry?;
        if seen.is_empty() {
            function.line = entry.line;
        }
        if !seen.insert(entry.key) {
            return Err(Fault::at(entry.line, format!("the key '{}' is given twice; is a '---' missing?", entry.key)));
        }
        let word = match schema::is_flag(entry.key).then(|| entry.read(Value::boolean)).transpose()? {
            Some(true) => "true",
            Some(false) => "false",
            None => entry.value.trim_ascii(),
        };
        match (entry.key, word) {
            ("name", _) => function.name = entry.read(|value| value.text().map(str::to_owned))?,
            ("tracksRegLiveness", _) => function.tracks_reg_liveness = entry.read(Value::boolean)?,
            ("registers", _) => registers(&entry, &mut function)?,
            ("liveins", _) => function.liveins = entry.read(|list| list.items()?.iter().map(livein).collect())?,
            (key @ ("stack" | "fixedStack"), _) => entry.read(|list| {
                let mut objects = list.items()?.iter().map(|item| stack_object(item, key == "fixedStack"));
                objects.try_for_each(|object| object.map(|object| function.stack.push(object)))
            })?,
            ("frameInfo", _) => function.frame = entry.read(frame_info)?,
            ("machineFunctionInfo", _) => function.info = Some(cached_machine_info(&entry)?),
            ("body", _) => {
                let text = entry.block().ok_or_else(|| Fault::at(entry.line, "expected '|' after 'body:'"))?;
                body = Some((text, entry.line + 1));
            }
            // `llc` works these out by itself, and older releases do not know the keys.
            ("isSSA", "true") => function.claims_ssa = true,
            ("noPhis", "true") => function.claims_no_phis = true,
            ("noVRegs", "true") => function.claims_no_vregs = true,
            ("hasFakeUses", _) | ("alignment", "1") => {}
            (key, word) => {
                let is_long = |lines: &&str| lines.contains('\n') && !schema::is_flag(key);
                let value = Some(entry.value.trim_ascii_end()).filter(is_long).unwrap_or(word);
                // The text is printed back as it is, so it has to be YAML.
                if !schema::is_flag(key) && (word != "[]" || key == "alignment") {
                    Entry { text: &format!("{key}: {value}"), value, ..entry }
                        .read(|value| schema::check(key, value))?;
                }
                function.other_keys.push((key.into(), value.into()));
            }
        }
    }
    if function.name.is_empty() {
        return Err(Fault::at(function.line, "the function has no 'name:'"));
    }
    function.stack.sort_by_key(|object| object.id.fixed);
    let mut objects = rustc_hash::FxHashSet::default();
    if let Some(again) = function.stack.iter().find(|object| !objects.insert(object.id)) {
        return Err(Fault::at(function.line, format!("the stack object {} is defined twice", again.id)));
    }
    if let Some((text, line)) = body {
        body::read(&mut function, raw_lines(text).zip(line..))?;
        body::check_names(&function, text, line)?;
    }
    if !function.vregs.is_empty() {
        function.other_keys.retain(|(key, _)| *key != "noVRegs");
    }
    Ok(function)
}

fn keep(keys: &mut OtherKeys, key: &str, value: &Value) -> Scan<()> {
    schema::check(key, value)?;
    if schema::is_flag(key) {
        keys.push((key.into(), value.boolean()?.to_string().into()));
    } else if !value.is_empty() {
        keys.push((key.into(), value.to_string().into()));
    }
    Ok(())
}

fn virtual_register(number: u32) -> Scan<VReg> {
    let too_large = || format!("the number {number} is above the limit of {}", limits::NUMBER);
    (number <= limits::NUMBER).then_some(VReg(number)).ok_or_else(too_large)
}

/// A row of the register table exactly as `llc -simplify-mir` prints it. The table is as long as the body, and
/// reading it as YAML would take longer than all the rest.
fn printed_register(row: &str) -> Option<(VReg, VRegInfo)> {
    let (id, class) = row.strip_prefix("  - { id: ")?.strip_suffix(" }")?.split_once(", class: ")?;
    let reg = virtual_register(id.parse().ok()?).ok()?;
    class.bytes().all(is_name_byte).then(|| (reg, VRegInfo::of_class(class.into())))
}

fn registers(entry: &Entry, function: &mut Function) -> Result<(), Fault> {
    let printed = entry.value.strip_prefix('\n').and_then(|rows| rows.lines().map(printed_register).collect());
    let rows: Vec<(VReg, VRegInfo)> = match printed {
        Some(rows) => rows,
        None => entry.read(|list| list.items()?.iter().map(register).collect())?,
    };
    let count = rows.len();
    function.vregs = rows.into_iter().collect();
    if function.vregs.len() < count {
        return Err(Fault::at(entry.line, "in 'registers': an id is given twice"));
    }
    Ok(())
}

fn register(row: &Value) -> Scan<(VReg, VRegInfo)> {
    let (mut id, mut class, mut other_keys) = (None, None, Vec::new());
    for (key, value) in row.entries()? {
        match key {
            "id" => id = Some(virtual_register(value.number()?)?),
            "class" => class = Some(value.text()?.into()),
            _ => keep(&mut other_keys, key, value)?,
        }
    }
    let (id, class) = id.zip(class).ok_or_else(|| row.expected("an id and a class"))?;
    Ok((id, VRegInfo { other_keys, ..VRegInfo::of_class(class) }))
}

fn livein(row: &Value) -> Scan<(Reg, Option<VReg>)> {
    let (mut reg, mut copy) = (None, None);
    for (key, value) in row.entries()?.filter(|(_, value)| !value.is_empty()) {
        match (key, value.text()?.parse()?) {
            ("reg", physical @ (Reg::Phys(_) | Reg::Named(_) | Reg::None)) => reg = Some(physical),
            ("virtual-reg", Reg::Virt(reg)) => copy = Some(virtual_register(reg.0)?),
            _ => return Err(row.expected("'reg' and 'virtual-reg'")),
        }
    }
    Ok((reg.ok_or_else(|| row.expected("'reg'"))?, copy))
}

fn stack_object(row: &Value, fixed: bool) -> Scan<StackObject> {
    let (mut id, mut object) = (None, StackObject::default());
    for (key, value) in row.entries()?.filter(|(_, value)| !value.is_empty()) {
        match (key, value.text()?) {
            ("id", _) => id = Some(value.number()?),
            ("name", name) => object.name = Some(name.into()),
            ("type" | "stack-id", "default") | ("callee-saved-restored", "true") => {}
            ("type", "spill-slot") => object.kind = StackKind::SpillSlot,
            ("type", "variable-sized") => object.kind = StackKind::VariableSized,
            ("type", _) => return Err(value.expected("default, spill-slot or variable-sized")),
            ("offset", _) => object.offset = value.number()?,
            ("size", _) => object.size = value.number()?,
            ("alignment", _) => object.alignment = value.alignment()?,
            ("stack-id", "sgpr-spill") => object.sgpr_spill = true,
            ("local-offset", _) => object.local_offset = Some(value.number()?),
            _ => keep(&mut object.other_keys, key, value)?,
        }
    }
    object.id = StackRef { fixed, id: id.ok_or_else(|| row.expected("an id"))? };
    Ok(object)
}

fn frame_info(table: &Value) -> Scan<FrameInfo> {
    let mut frame = FrameInfo::default();
    for (key, value) in table.entries()? {
        match key {
            "stackSize" => frame.stack_size = value.number()?,
            "maxAlignment" => frame.max_alignment = value.alignment()?,
            "hasCalls" => frame.has_calls = value.boolean()?,
            _ => keep(&mut frame.other_keys, key, value)?,
        }
    }
    Ok(frame)
}

/// `llc` prints one of a few long tables for every function of a batch.
fn cached_machine_info(entry: &Entry) -> Result<MachineInfo, Fault> {
    const CAPACITY: usize = 64;
    thread_local!(static RECENT: RefCell<rustc_hash::FxHashMap<Box<str>, MachineInfo>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        if let Some(info) = recent.get(entry.value) {
            return Ok(info.clone());
        }
        let info = entry.read(machine_info)?;
        if recent.len() == CAPACITY {
            recent.clear();
        }
        recent.insert(entry.value.into(), info.clone());
        Ok(info)
    })
}

fn machine_info(table: &Value) -> Scan<MachineInfo> {
    let mut info = MachineInfo::default();
    for (key, value) in table.entries()? {
        match key {
            "isEntryFunction" => info.is_entry_function = value.boolean()?,
            "noSignedZerosFPMath" => info.no_signed_zeros = value.boolean()?,
            "scratchRSrcReg" => info.scratch_rsrc = Some(value.text()?.parse()?),
            "frameOffsetReg" => info.frame_offset = Some(value.text()?.parse()?),
            "stackPtrOffsetReg" => info.stack_pointer = Some(value.text()?.parse()?),
            "wwmReservedRegs" => {
                for item in value.items()? {
                    let Reg::Phys(reg) = item.text()?.parse()? else { return Err(item.expected("a VGPR")) };
                    info.wwm_reserved.push(reg);
                }
            }
            "mode" => mode(value, &mut info)?,
            // `-simplify-mir` leaves it out, and one form is compared with the other.
            "psInputAddr" if value.text() == Ok("0") => {}
            _ => keep(&mut info.other_keys, key, value)?,
        }
    }
    Ok(info)
}

fn mode(table: &Value, info: &mut MachineInfo) -> Scan<()> {
    for (key, value) in table.entries()? {
        match info.mode.fields().into_iter().find(|(name, _)| *name == key) {
            Some((_, field)) => *field = value.boolean()?,
            None => keep(&mut info.other_keys, &format!("{MODE_PREFIX}{key}"), value)?,
        }
    }
    Ok(())
}

impl ModeInfo {
    /// Each field with its key.
    pub(crate) fn fields(&mut self) -> [(&'static str, &mut bool); 6] {
        [
            ("ieee", &mut self.ieee),
            ("dx10-clamp", &mut self.dx10_clamp),
            ("fp32-input-denormals", &mut self.fp32_input_denormals),
            ("fp32-output-denormals", &mut self.fp32_output_denormals),
            ("fp64-fp16-input-denormals", &mut self.fp64_fp16_input_denormals),
            ("fp64-fp16-output-denormals", &mut self.fp64_fp16_output_denormals),
        ]
    }
}
