#![no_main]

use waveproof_harness::fuzzing::{Case, Pipeline, run};

libfuzzer_sys::fuzz_target!(|case: Case<Pipeline>| run(|fault| case.check(fault)));
