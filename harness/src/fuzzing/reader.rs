//! Any text through the MIR reader.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use waveproof_mir::Module;

/// The printer's output loses each `undef`.
const FAULT: &str = "reader+drops-undef";

/// The fuzzer's bytes as text, so that a MIR file is a seed as it stands.
pub struct MirText(String);

impl<'a> Arbitrary<'a> for MirText {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<MirText> {
        Ok(MirText(String::from_utf8_lossy(bytes.bytes(bytes.len())?).into_owned()))
    }
}

impl fmt::Debug for MirText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl MirText {
    /// The reader may refuse the text. What it accepts must print as text that reads as the same instructions.
    pub fn check(&self, fault: Option<&str>) -> Result<(), String> {
        let is_faulty = super::is_on(fault, FAULT)?;
        let Ok(read) = Module::parse(&self.0, "input") else { return Ok(()) };
        let printed = if is_faulty { read.to_string().replace("undef ", "") } else { read.to_string() };
        let again = Module::parse(&printed, "printed").map_err(|error| format!("{error}\n\n{printed}"))?;
        let is_same = read.functions.len() == again.functions.len()
            && read.functions.iter().zip(&again.functions).all(|(a, b)| a.name == b.name && a.same_instructions(b));
        if is_same {
            Ok(())
        } else {
            Err(format!("this text\n\n{}\n\nprints as other instructions:\n\n{printed}", self.0))
        }
    }
}
