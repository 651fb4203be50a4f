//! Pairs of integer functions for `check`: the second has commuted operands and a few strength reductions.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Commutative operations, and the operands that follow their sources.
const OPERATIONS: [(&str, &str); 7] = [
    ("V_ADD_U32_e64", ", 0"),
    ("V_AND_B32_e64", ""),
    ("V_OR_B32_e64", ""),
    ("V_XOR_B32_e64", ""),
    ("V_MUL_LO_U32_e64", ""),
    ("V_MIN_U32_e64", ""),
    ("V_MAX_I32_e64", ""),
];
const INPUTS: usize = 3;

/// The two files, each with `count` functions of `length` operations between the copies of inputs and the exit.
pub(super) fn pairs(count: usize, length: usize) -> [String; 2] {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut files = [String::new(), String::new()];
    let mut emit = |lines: [&str; 2]| {
        for (file, line) in files.iter_mut().zip(lines) {
            let _ = writeln!(file, "{line}");
        }
    };
    for number in 0..count {
        let head = format!("---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:");
        emit([&head; 2].map(String::as_str));
        emit(["    liveins: $vgpr0, $vgpr1, $vgpr2"; 2]);
        for input in 0..INPUTS {
            emit([format!("    %{input}:vgpr_32 = COPY $vgpr{input}").as_str(); 2]);
        }
        for result in INPUTS..INPUTS + length {
            let (last, other) = (result - 1, rng.random_range(result.saturating_sub(8)..result - 1));
            let line = |text: String| format!("    %{result}:vgpr_32 = {text}, implicit $exec");
            let (opcode, rest) = OPERATIONS.choose(&mut rng).expect("there are operations");
            let shift = rng.random_range(1..=6);
            let [before, after] = if rng.random_ratio(1, 4) {
                [format!("V_MUL_LO_U32_e64 %{last}, {}", 1 << shift), format!("V_LSHLREV_B32_e64 {shift}, %{last}")]
            } else {
                [format!("{opcode} %{last}, %{other}{rest}"), format!("{opcode} %{other}, %{last}{rest}")]
            };
            emit([&line(before), &line(after)]);
        }
        emit([format!("    S_ENDPGM 0, implicit %{}\n...", INPUTS + length - 1).as_str(); 2]);
    }
    files
}
