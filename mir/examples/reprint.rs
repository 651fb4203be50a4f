//! Reads MIR files and prints them again: `cargo run -p waveproof-mir --example reprint -- FILE...`

use waveproof_mir::{Module, ParseError};

fn main() -> Result<(), ParseError> {
    for path in std::env::args_os().skip(1) {
        print!("{}", Module::read(path.as_ref())?);
    }
    Ok(())
}
