//! Puts one function together from idioms and twists.

use arbitrary::Unstructured;
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_isa::target::Target;

use super::draft::Draft;
use super::rules::LIBRARY;
use super::syntax::{Function, Operand, Type};
use super::twist::TWISTS;

/// An idiom fails where the target lacks one of its operations.
const ATTEMPTS: usize = 8;
/// A function this long gets no further idiom.
const LONG_ENOUGH: usize = 10;
/// How often an idiom that names its types is drawn at any other, in percent.
const ANOTHER_TYPE: u32 = 15;

/// The idioms that a function was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recipe(pub Vec<usize>);

/// A stream of functions that depends only on its seed and its target.
pub struct Generator {
    target: Target,
    /// A factor on the weight of each twist.
    favour: Vec<u32>,
    rng: ChaCha8Rng,
}

impl Generator {
    /// The seed also decides which twists this stream favours, so use one for each chunk of a campaign.
    pub fn new(target: &Target, seed: u64) -> Generator {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let favour = TWISTS.iter().map(|_| [0, 1, 1, 2][rng.random_range(0..4)]).collect();
        Generator { target: target.clone(), favour, rng }
    }

    fn bytes(&mut self) -> [u8; 2048] {
        let mut bytes = [0; 2048];
        self.rng.fill_bytes(&mut bytes);
        bytes
    }

    pub fn next(&mut self, name: &str) -> (Function, Recipe) {
        build(&mut Unstructured::new(&self.bytes()), &self.target, &self.favour, name)
    }

    /// One of `originals`, with a few twists. The recipe is its index.
    pub fn mutant(&mut self, originals: &[Function], name: &str) -> (Function, Recipe) {
        let (index, bytes) = (self.rng.random_range(0..originals.len()), self.bytes());
        let mutant = mutate(&originals[index], &self.target, &mut Unstructured::new(&bytes));
        (Function { name: name.to_owned(), ..mutant }, Recipe(vec![index]))
    }
}

/// Builds a valid function from any bytes, even none. Fewer bytes give a smaller function.
pub fn generate(bytes: &mut Unstructured, target: &Target, name: &str) -> Function {
    build(bytes, target, &[1; TWISTS.len()], name).0
}

/// Applies a few twists to `function`, unless it has several returns. The result is as valid as `function` was.
pub fn mutate(function: &Function, target: &Target, bytes: &mut Unstructured) -> Function {
    let Some(mut draft) = Draft::new(function.clone(), target, bytes) else { return function.clone() };
    let count = 1 + draft.dice.below(3);
    draft.twist(count, &[1; TWISTS.len()]);
    draft.finish()
}

fn build(bytes: &mut Unstructured, target: &Target, favour: &[u32], name: &str) -> (Function, Recipe) {
    let mut draft = Draft::new(Draft::empty(name), target, bytes).expect("an empty function has one return");
    let (mut recipe, mut results, wanted) = (Recipe::default(), Vec::new(), draft.dice.pick(&[1, 1, 1, 2, 2]));
    for _ in 0..ATTEMPTS {
        if recipe.0.len() == wanted || draft.function.instrs().count() > LONG_ENOUGH {
            break;
        }
        let before = draft.function.clone();
        match draft.idiom(&results) {
            Some((idiom, new)) => {
                recipe.0.push(idiom);
                results = new;
            }
            None => {
                draft.function = before;
                draft.dice.note_setback();
            }
        }
    }
    results.into_iter().for_each(|result| draft.observe(result));
    let count = draft.dice.pick(&[0, 1, 1, 1, 2, 2, 2, 3, 4]);
    draft.twist(count, favour);
    if draft.dice.chance(5) {
        draft.make_kernel();
    }
    (draft.finish(), recipe)
}

impl Draft<'_, '_> {
    /// Appends an idiom, which may read the last of the `earlier` results, so that one rewrite meets the output of
    /// another. Gives its index and the results that nothing reads.
    fn idiom(&mut self, earlier: &[Operand]) -> Option<(usize, Vec<Operand>)> {
        let (target, last) = (self.target, earlier.last().filter(|last| last.ty.is_number()));
        let weights = LIBRARY.idioms.iter().map(|rule| {
            let is_foreign = |last: &Operand| rule.words[0].starts_with('f') != last.ty.is_float();
            u32::from(rule.needs.are_met(target)) * rule.weight * if last.is_some_and(is_foreign) { 1 } else { 4 }
        });
        let index = self.dice.weighted(weights)?;
        let rule = &LIBRARY.idioms[index];
        let class = match self.dice.pick(&rule.words) {
            named if self.dice.chance(ANOTHER_TYPE) && Type::from_mangled(named).is_some_and(|ty| !ty.is_vector()) => {
                if named.starts_with('f') {
                    "float"
                } else {
                    "int"
                }
            }
            class => class,
        };
        let suits = |ty: &Type| class == "any" || class == if ty.is_float() { "float" } else { "int" };
        let same = last.map(|last| last.ty.clone()).filter(|ty| suits(ty) && ty.width() > 1 && self.dice.chance(70));
        let main = same.unwrap_or_else(|| self.type_of_class(class));
        let mut scope = self.scope(&main);
        scope.earlier = last.cloned();
        let new = self.expand(rule, &main, &mut scope)?;
        let unread = earlier.len() - usize::from(last.is_some() && scope.earlier.is_none());
        Some((index, [&earlier[..unread], &new].concat()))
    }

    /// Arguments come from the kernel's segment, or a divergent one from an array, and results go to arrays.
    fn make_kernel(&mut self) -> Option<()> {
        let exit = self.place(&self.exit);
        let is_plain = |ty: &Type| ty.is_number() || *ty == Type::Pointer(1);
        let results = self.function.at(exit).operands.iter().map(|result| &result.ty);
        results.chain(self.function.arguments.iter().map(|argument| &argument.ty)).all(is_plain).then_some(())?;
        self.cursor = self.function.blocks[0].instrs[0].name.clone();
        for argument in self.function.arguments.clone() {
            if argument.ty.is_number() && !argument.attributes.iter().any(|attribute| attribute == "inreg") {
                let loaded = self.apply("own-element", &argument.ty, &[])?;
                self.function.replace_uses(&argument.name, &loaded.value);
            }
        }
        self.cursor = self.exit.clone();
        let exit = self.here();
        for result in std::mem::take(&mut self.function.at_mut(exit).operands) {
            self.apply("own-result", &result.ty.clone(), &[result])?;
        }
        self.function.arguments.iter_mut().for_each(|argument| argument.attributes.clear());
        self.function.prefix.push("amdgpu_kernel".to_owned());
        Some(())
    }
}
