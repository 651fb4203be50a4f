#![no_main]

use waveproof_harness::fuzzing::{Compile, run};

libfuzzer_sys::fuzz_target!(|case: Compile| run(|_| case.check()));
