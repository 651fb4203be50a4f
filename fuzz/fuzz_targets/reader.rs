#![no_main]

use waveproof_harness::fuzzing::{MirText, run};

libfuzzer_sys::fuzz_target!(|case: MirText| run(|fault| case.check(fault)));
