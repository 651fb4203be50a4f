#![no_main]

use waveproof_harness::fuzzing::{Case, Schedule, run};

libfuzzer_sys::fuzz_target!(|case: Case<Schedule>| run(|fault| case.check(fault)));
