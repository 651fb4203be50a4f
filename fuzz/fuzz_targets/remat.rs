#![no_main]

use waveproof_harness::fuzzing::{Case, Remat, run};

libfuzzer_sys::fuzz_target!(|case: Case<Remat>| run(|fault| case.check(fault)));
