#![no_main]

use waveproof_harness::fuzzing::{Instruction, run};

libfuzzer_sys::fuzz_target!(|case: Instruction| run(|fault| case.check(fault)));
