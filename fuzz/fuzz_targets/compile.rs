#![no_main]

use waveproof_harness::fuzzing::{Compile, run};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus");

libfuzzer_sys::fuzz_target!(|case: Compile| run(|_| case.check(CORPUS.as_ref())));
