//! Where the functions of a chunk come from: the generator, or twists of existing tests.

use std::path::Path;

use arbitrary::Unstructured;
use rand::seq::IndexedRandom;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_isa::decode::{Inert, Kind};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module};
use xxhash_rust::xxh3::Xxh3;

use crate::reduce::is_legal;
use crate::store::{At, StoreError};
use crate::trial::{Error, Trial};
use waveproof_driver::judge::Transformed;
use waveproof_driver::strengthen::RECIPES;
use waveproof_generate::{Feedback, Generator, Profile, Recipe};

pub(super) enum Source<'a> {
    Generated(Box<Generator>),
    Mutated { originals: &'a [Function], target: &'a Target, rng: Box<ChaCha8Rng> },
}

impl<'a> Source<'a> {
    /// Mutates `originals`, if there are any.
    pub(super) fn new(originals: &'a [Function], profile: &Profile, target: &'a Target, seed: u64) -> Source<'a> {
        if originals.is_empty() {
            return Source::Generated(Box::new(Generator::new(profile, target, seed)));
        }
        Source::Mutated { originals, target, rng: Box::new(ChaCha8Rng::seed_from_u64(seed)) }
    }

    pub(super) fn next(&mut self, name: &str) -> (Function, Option<Recipe>) {
        match self {
            Source::Generated(generator) => {
                let (function, recipe) = generator.next(name);
                (function, Some(recipe))
            }
            Source::Mutated { originals, target, rng } => {
                let mut bytes = [0; 256];
                rng.fill_bytes(&mut bytes);
                let original = originals.choose(rng).expect("there is a function to mutate");
                let mutant = waveproof_generate::mutate(original, target, &mut Unstructured::new(&bytes));
                (Function { name: name.to_owned(), ..mutant }, None)
            }
        }
    }

    pub(super) fn reward(&mut self, recipe: Option<Recipe>, feedback: Feedback) {
        if let (Source::Generated(generator), Some(recipe)) = (self, recipe) {
            generator.reward(&recipe, feedback);
        }
    }
}

/// Existing tests, to be twisted.
pub struct Originals {
    /// The RUN lines and the functions of each file.
    files: Vec<(String, Vec<Function>)>,
    pub(super) digest: String,
    /// Why each file that is left out could not be read.
    pub unreadable: Vec<String>,
}

impl Originals {
    /// Longer functions take long to prove and to reduce, and a twist rarely meets their rewrite.
    const LONGEST: usize = 100;

    /// Reads the `.mir` files at or under `path`.
    pub fn read(path: &Path) -> Result<Originals, StoreError> {
        let (mut files, mut unreadable, mut digest) = (Vec::new(), Vec::new(), Xxh3::new());
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let file = entry.at(path)?.into_path();
            if file.extension().is_none_or(|extension| extension != "mir") {
                continue;
            }
            let read = waveproof_mir::read_text(&file).and_then(|text| {
                let module = Module::parse(&text, &file.to_string_lossy())?;
                Ok((text.lines().filter(|line| line.contains("RUN:")).collect::<String>(), module.functions))
            });
            match read {
                Ok((run_lines, mut functions)) => {
                    functions.retain(|function| (1..=Originals::LONGEST).contains(&function.instrs().count()));
                    functions.iter_mut().for_each(detach);
                    functions.iter().for_each(|function| digest.update(function.to_string().as_bytes()));
                    files.push((run_lines, functions));
                }
                Err(error) => unreadable.push(error.to_string()),
            }
        }
        if files.iter().all(|(_, functions)| functions.is_empty()) {
            let cause = unreadable.first().map_or("holds no MIR function to mutate", String::as_str);
            return Err(StoreError::new(path, cause));
        }
        Ok(Originals { files, digest: format!("{:016x}", digest.digest()), unreadable })
    }

    /// The functions that are valid for the trial's target: of the files that run `pass`, if any does.
    pub(super) fn suited(&self, pass: &str, trial: &Trial) -> Result<Vec<Function>, Error> {
        let runs_pass = |run_lines: &str| run_lines.split([' ', '=', ',', '\'', '"']).any(|word| word == pass);
        let is_tested = self.files.iter().any(|(run_lines, _)| runs_pass(run_lines));
        let files = self.files.iter().filter(|(run_lines, _)| !is_tested || runs_pass(run_lines));
        let functions = files.flat_map(|(_, functions)| functions);
        let is_valid = |function: &&Function| is_legal(function, trial.target());
        // Tests rarely observe their results. The two strongest recipes differ in whether carries and flags are read.
        let strengthened = |function| RECIPES[..2].iter().map(move |recipe| recipe.apply(function, trial.target()));
        let legal: Vec<Function> = functions.filter(is_valid).flat_map(strengthened).collect();
        let mut suited = Vec::new();
        for batch in legal.chunks(100) {
            let results = batch.iter().zip(trial.transform(batch)?);
            let is_sound = |result: &Transformed| matches!(result, Transformed::Unchanged | Transformed::Changed(_));
            suited.extend(results.filter(|(_, result)| is_sound(result)).map(|(function, _)| function.clone()));
        }
        Ok(suited)
    }
}

/// Drops what refers to the IR of the function's file, which a batch of mutants does not have.
fn detach(function: &mut Function) {
    function.stack.iter_mut().for_each(|object| object.name = None);
    for block in &mut function.blocks {
        block.label = Box::default();
        block.instrs.retain(|instr| Kind::of(instr.opcode) != Kind::Inert(Inert::Debug));
        for instr in &mut block.instrs {
            instr.trailer = None;
            if instr.mem.iter().any(|mem| mem.text.contains(['@', '!', '`']) || mem.text.contains("%ir.")) {
                instr.mem.clear();
            }
        }
    }
}
