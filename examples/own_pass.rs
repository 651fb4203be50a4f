//! A pass of your own, fuzzed and proved: `cargo run --release --example own_pass`.
//!
//! The pass exchanges the sources of some scalar operations. Its first draft takes `S_ANDN2_B32` for
//! commutative, although it inverts only its second source.

use waveproof::mir::Function;
use waveproof::{Error, Fuzz, Report, Target, Verdict};

const DRAFT: &[&str] = &["S_AND_B32", "S_OR_B32", "S_XOR_B32", "S_ADD_I32", "S_ANDN2_B32"];
const FIXED: &[&str] = &["S_AND_B32", "S_OR_B32", "S_XOR_B32", "S_ADD_I32"];

fn commute(function: &mut Function, opcodes: &[&str]) {
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        if opcodes.contains(&instr.opcode.as_str()) {
            instr.operands.swap(1, 2);
        }
    }
}

fn fuzz(opcodes: &'static [&str]) -> Result<Report, Error> {
    let pass = move |function: &mut Function, _: &Target| commute(function, opcodes);
    Fuzz::new("commute", pass).idioms_of("peephole-opt").cpu("gfx900").count(3000).run()
}

fn main() -> Result<(), Error> {
    let draft = fuzz(DRAFT)?;
    println!("The draft: {:?}\n", draft.verdicts);
    println!("{}", waveproof::markdown(draft.findings.first().expect("the draft is wrong")));

    let fixed = fuzz(FIXED)?;
    println!("Without S_ANDN2_B32: {:?}", fixed.verdicts);
    assert!(fixed.findings.is_empty() && fixed.verdicts.contains_key(&Verdict::Proved));
    Ok(())
}
