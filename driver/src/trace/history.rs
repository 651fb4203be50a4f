//! The steps of one function.

use std::sync::Arc;

use waveproof_mir::{Block, Dump, Function, Instr};

use super::Trace;
use super::anchor::{Placed, Spellings, difference};
use super::header::{Anchors, Headers};
use super::pipeline::{Dumped, PassRun, Role};

const UNFINISHED: &str = "llc did not finish the function";

/// Why MIR cannot be given exactly.
pub type Gap = String;

#[derive(Clone, Debug)]
pub struct Pair {
    pub before: Arc<Function>,
    pub after: Arc<Function>,
    /// The module that `before` refers to.
    pub ir: Option<Arc<str>>,
}

/// A run of a pass that changed the function, be it only a liveness flag or a key of the header.
#[derive(Clone, Debug)]
pub struct Step {
    pub run: PassRun,
    pub pair: Result<Pair, Gap>,
}

/// Each step starts from what the one before it left. Only the function's properties, such as `isSSA`, and the
/// alignments and branch weights of blocks may change between steps.
#[derive(Clone, Debug)]
pub struct History {
    /// What the selector or `irtranslator` made of the IR.
    pub first: Result<Arc<Function>, Gap>,
    pub steps: Vec<Step>,
    /// Set if the function was not followed to the end of the pipeline, although every step may have its pair.
    pub gap: Option<Gap>,
}

/// The function after one pass.
struct State<'a> {
    run: &'a PassRun,
    function: Result<Arc<Function>, Gap>,
    ir: Option<&'a Arc<str>>,
}

impl State<'_> {
    fn pair_with(&self, next: &State) -> Result<Pair, Gap> {
        Ok(Pair { before: self.function.clone()?, after: next.function.clone()?, ir: self.ir.cloned() })
    }
}

impl Trace {
    pub fn history(&self, name: &str) -> Result<History, Gap> {
        let dumped = self.pipeline.indices.get(name).map(|index| &self.pipeline.functions[*index]);
        let dumped = dumped.ok_or(match self.crash {
            Some(_) => "llc crashed before it reached the function",
            None => "llc dumped no machine code under the function's name",
        })?;
        if !dumped.is_in_step {
            return Err("the function's dumps do not follow the pipeline".to_owned());
        }
        let (anchors, spellings) = self.anchors(dumped)?;
        let states = self.states(dumped, &anchors, &spellings);
        let (first, last) = states.first().zip(states.last()).ok_or("the function has no dump")?;
        let has_crashed = self.crash.as_ref().is_some_and(|crash| crash.function == name);
        let is_cut_short = has_crashed || dumped.texts.len() < self.pipeline.runs.len();
        let gap = (last.function.clone().err())
            .or_else(|| anchors.finished.clone().err())
            .or_else(|| is_cut_short.then(|| UNFINISHED.to_owned()));
        let step = |(before, after): (&State, &State)| {
            let pair = before.pair_with(after);
            let is_step = pair.as_ref().map_or(dumped.texts[after.run.position].is_some(), Pair::differs);
            is_step.then(|| Step { run: after.run.clone(), pair })
        };
        let steps = states.iter().zip(&states[1..]).filter_map(step).collect();
        Ok(History { first: first.function.clone(), steps, gap })
    }

    /// After each pass that may have changed the function.
    fn states(&self, dumped: &Dumped, anchors: &Anchors, spellings: &Spellings) -> Vec<State<'_>> {
        let (mut headers, mut states, mut text) = (Headers::new(anchors), Vec::<State>::new(), "");
        for (run, changed) in self.pipeline.runs.iter().zip(&dumped.texts) {
            if changed.is_none() && run.role().is_none() {
                continue;
            }
            text = changed.as_deref().unwrap_or(text);
            let before = states.last().and_then(|state| state.function.as_deref().ok());
            let dump = parse(&dumped.name, text);
            // The header follows each dump, so nothing is known after one that cannot be read.
            let is_readable = dump.is_ok();
            let function = dump.and_then(|mut function| {
                headers.complete(run, before, &mut function)?;
                spellings.apply(&mut function)?;
                Ok(Arc::new(function))
            });
            // Merging allocas rewrites the IR.
            let later = self.finished.as_ref().ok().filter(|_| headers.is_after(Role::MergeAllocas));
            states.push(State { run, function, ir: later.map_or(self.ir(), |placed| placed.snapshot.ir.as_ref()) });
            if !is_readable {
                break;
            }
        }
        states
    }

    fn anchors(&self, dumped: &Dumped) -> Result<(Anchors, Spellings), Gap> {
        let mut spellings = Spellings::default();
        let mut read = |placed: &Placed| {
            let (dump, real) = agreeing(dumped, placed)?;
            spellings.learn_masks(&dump, &real);
            Ok::<_, Gap>((dump, real))
        };
        let (dump, selected) = read(self.selected.as_ref().map_err(String::clone)?)?;
        let finished = self.finished.as_ref().map_err(String::clone).and_then(&mut read).map(|(_, real)| real);
        // A stopped compile does not narrow the masks of calls, and so allocates other registers.
        let narrowing = self.pipeline.find(Role::NarrowCallMasks);
        let is_narrowed = narrowing.is_some_and(|run| matches!(dumped.texts.get(run.position), Some(Some(_))));
        let allocated = self.allocated.as_ref().filter(|_| !is_narrowed).map(read).transpose()?.map(|(_, real)| real);
        spellings.learn_metadata(&dump, &selected);
        Ok((Anchors { selected, allocated, finished }, spellings))
    }
}

fn parse(name: &str, text: &str) -> Result<Function, Gap> {
    Dump::parse(name, text).map_err(|error| format!("unreadable dump: {}", error.message))
}

/// The function's dump and its MIR at the snapshot.
fn agreeing(dumped: &Dumped, Placed { snapshot, position }: &Placed) -> Result<(Function, Function), Gap> {
    let texts = dumped.texts.get(..=*position).ok_or(UNFINISHED)?;
    let dump = parse(&dumped.name, texts.iter().rev().find_map(Option::as_deref).unwrap_or_default())?;
    let real = snapshot.function(&dumped.name)?;
    match difference(&dump, &real) {
        Some(place) => Err(format!("the dump and the MIR at {} differ in {place}", snapshot.stop)),
        None => Ok((dump, real)),
    }
}

impl Pair {
    /// Whether anything differs that can bear on what the function computes or on whether it is valid.
    pub fn differs(&self) -> bool {
        let (a, b) = (&*self.before, &*self.after);
        let same_instr = |(a, b): (&Instr, &Instr)| {
            (a.opcode, a.flags, a.in_bundle, &a.operands, &a.mem)
                == (b.opcode, b.flags, b.in_bundle, &b.operands, &b.mem)
        };
        let edges = |block: &Block| block.successors.iter().flatten().map(|(id, _)| *id).collect::<Vec<_>>();
        let same_block = |(a, b): (&Block, &Block)| {
            (a.id, &a.liveins, a.instrs.len(), edges(a)) == (b.id, &b.liveins, b.instrs.len(), edges(b))
                && a.instrs.iter().zip(&b.instrs).all(same_instr)
        };
        let registers = |function: &Function| {
            let info = function.info.as_ref()?;
            Some((info.scratch_rsrc, info.frame_offset, info.stack_pointer, info.wwm_reserved.clone(), info.mode))
        };
        (&a.vregs, &a.liveins, &a.stack, a.frame.stack_size) != (&b.vregs, &b.liveins, &b.stack, b.frame.stack_size)
            || (a.blocks.len(), registers(a)) != (b.blocks.len(), registers(b))
            || !a.blocks.iter().zip(&b.blocks).all(same_block)
    }
}
