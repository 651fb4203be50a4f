#![no_main]

use waveproof_harness::fuzzing::{Terms, run};

libfuzzer_sys::fuzz_target!(|case: Terms| run(|fault| case.check(fault)));
