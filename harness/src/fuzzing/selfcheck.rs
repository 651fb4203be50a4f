//! The prover's trusted parts against Z3.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use waveproof_search::selfcheck;
use xxhash_rust::xxh3::xxh3_64;

use super::is_on;

/// One instruction and a state, on which the interpreter and Z3 must agree.
pub struct Instruction(Vec<u8>);

/// Terms that must mean the same with and without the simplifier.
pub struct Terms(Vec<u8>);

impl<'a> Arbitrary<'a> for Instruction {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Instruction> {
        Ok(Instruction(bytes.bytes(bytes.len())?.to_vec()))
    }
}

impl<'a> Arbitrary<'a> for Terms {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Terms> {
        Ok(Terms(bytes.bytes(bytes.len())?.to_vec()))
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&selfcheck::instruction_text(&self.0))
    }
}

impl fmt::Debug for Terms {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&selfcheck::terms_text(&self.0))
    }
}

impl Instruction {
    pub fn check(&self, fault: Option<&str>) -> Result<(), String> {
        let is_faulty = is_on(fault, "interpreter+wrong-lane")?;
        if is_faulty { selfcheck::faulty_lowering_agrees(&self.0) } else { selfcheck::lowering_agrees(&self.0) }
            .map(drop)
    }
}

impl Terms {
    pub fn check(&self, fault: Option<&str>) -> Result<(), String> {
        let is_faulty = is_on(fault, "simplifier+signed-shift")?;
        if is_faulty {
            selfcheck::faulty_simplifier_agrees(&self.0)
        } else {
            // Z3 takes a thousand times as long as the tests, so it gets one input in sixteen.
            selfcheck::simplifier_agrees(&self.0, xxh3_64(&self.0).is_multiple_of(16))
        }
        .map(drop)
    }
}
