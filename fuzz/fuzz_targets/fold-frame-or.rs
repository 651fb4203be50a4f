#![no_main]

use waveproof_harness::fuzzing::{Case, FoldFrameOr, run};

libfuzzer_sys::fuzz_target!(|case: Case<FoldFrameOr>| run(|fault| case.check(fault)));
