#![no_main]

use waveproof_harness::fuzzing::{Case, ExecUses, run};

libfuzzer_sys::fuzz_target!(|case: Case<ExecUses>| run(|fault| case.check(fault)));
