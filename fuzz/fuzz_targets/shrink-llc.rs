#![no_main]

use waveproof_harness::fuzzing::{Case, Shrink, run};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus");

libfuzzer_sys::fuzz_target!(|case: Case<Shrink>| run(|fault| case.check_with_llc(fault, CORPUS.as_ref())));
