#![no_main]

use waveproof_harness::fuzzing::{Case, Shrink, run};

libfuzzer_sys::fuzz_target!(|case: Case<Shrink>| run(|fault| case.check(fault)));
