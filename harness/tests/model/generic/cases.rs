//! Reads `cases.txt`, and runs a case in a domain.

use std::sync::LazyLock;

use rand::Rng;
use waveproof_isa::concrete::EntryState;
use waveproof_isa::generic::{self, Context, Environment, Evaluated, Liberty, Type, Value};
use waveproof_isa::mode::FloatMode;
use waveproof_isa::target::Target;
use waveproof_isa::value::{Domain, Input, Val};
use waveproof_mir::{Instr, Module, RegFile};

/// All denormals are kept, with IEEE mode and DX10 clamp.
pub const USUAL_MODE: u64 = 0x3f0;
const DWORDS_PER_OPERAND: usize = 8;

pub struct Case {
    pub text: String,
    pub instr: Instr,
    /// Each as the IR spells it, too.
    pub results: Vec<(String, Type)>,
    pub operands: Vec<(String, Type)>,
    pub ir: Vec<String>,
}

fn type_of(text: &str) -> Option<(String, Type)> {
    let floats = [("bfloat", "bf16"), ("half", "f16"), ("float", "f32"), ("double", "f64")];
    let ty: Type = floats.iter().fold(text.to_owned(), |text, (ir, mir)| text.replace(ir, mir)).parse().ok()?;
    Some((if text.starts_with('p') { format!("i{}", ty.width) } else { text.into() }, ty))
}

impl Case {
    /// `mir` has types in the place of registers.
    pub fn new(mir: &str, ir: &str) -> Case {
        let (results, rest) = mir.split_once(" = ").unwrap();
        let start = rest.find("G_").or(rest.find("amdgcn.")).unwrap();
        let (name, operands) = rest[start..].split_once(' ').unwrap_or((&rest[start..], ""));
        let operands = operands.split(", ").filter(|operand| !operand.is_empty());
        let call = name.starts_with("amdgcn.").then(|| format!("intrinsic(@llvm.{name})"));
        let opcode = if call.is_some() { "G_INTRINSIC" } else { name };
        let spelled = operands.clone().map(|operand| if type_of(operand).is_some() { "%0" } else { operand }.into());
        let line = format!(
            "%0:_(s1) = {}{opcode} {}",
            &rest[..start],
            Vec::from_iter(call.into_iter().chain(spelled)).join(", ")
        );
        let module = Module::parse(&format!("---\nname: f\nbody: |\n  bb.0:\n    {line}\n...\n"), "case").unwrap();
        Case {
            text: mir.into(),
            instr: module.functions[0].blocks[0].instrs[0].clone(),
            results: results.split(", ").map(|ty| type_of(ty).unwrap()).collect(),
            operands: operands.filter_map(type_of).collect(),
            ir: ir.split("; ").filter(|statement| *statement != "-").map(String::from).collect(),
        }
    }

    pub fn all() -> Vec<Case> {
        let lines = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let of_line = |line: &'static str| {
            let [types, mir, ir] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
            let types = match types {
                "int" => "i1 i8 i16 i24 i32 i33 i64 i65 i128",
                "even" => "i8 i32 i64 i128",
                "ieee" => "half float double",
                "floats" => "half bfloat float double",
                _ => types,
            };
            types.split(' ').map(move |ty| {
                let width = type_of(ty).unwrap().1.width;
                let fill = |text: &str| {
                    let words = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
                    let word = |word: &str| match word.trim_end_matches(|c: char| !c.is_alphanumeric()) {
                        "T" => word.replace('T', ty),
                        "W" => word.replace('W', &format!("i{}", 2 * width)),
                        "N" => word.replace('N', &width.to_string()),
                        _ => word.into(),
                    };
                    words.map(word).collect::<String>()
                };
                Case::new(&fill(mir), &fill(ir))
            })
        };
        // The tests hold a value in a `u128`.
        let is_small = |case: &Case| case.results.iter().chain(&case.operands).all(|(_, ty)| ty.bits() <= 128);
        lines.flat_map(of_line).filter(is_small).collect()
    }

    pub fn random_operands(&self, random: &mut impl Rng) -> Vec<u128> {
        let mut values: Vec<u128> = Vec::new();
        for (name, ty) in &self.operands {
            let mut value = 0;
            for index in 0..ty.count {
                value |= (element(name, ty.width, random) & u128::MAX >> (128 - ty.width)) << (index * ty.width);
            }
            let near = values.last().filter(|_| random.random_ratio(1, 8));
            values.push(near.map_or(value, |near| near ^ random.random_range(0..2)) & u128::MAX >> (128 - ty.bits()));
        }
        values
    }

    /// Operands come from the registers that [`state`] sets, and pass through `vary`.
    pub fn run<'d>(
        &self,
        domain: &'d dyn Domain,
        mode: u64,
        liberties: &[Liberty],
        vary: fn(Val<'d>) -> Val<'d>,
    ) -> Evaluated<'d> {
        let operand = |(index, (_, ty)): (usize, &(String, Type))| {
            let dwords =
                (0..ty.bits().div_ceil(32) as usize).map(|at| vary(Val::input(domain, 32, register(index, at))));
            Value::from_dwords(*ty, &dwords.collect::<Vec<_>>()).unwrap()
        };
        let operands: Vec<_> = self.operands.iter().enumerate().map(operand).collect();
        self.apply(domain, &operands, mode, liberties).unwrap_or_else(|why| panic!("{}: {why}", self.text))
    }

    pub fn apply<'d>(
        &self,
        domain: &'d dyn Domain,
        operands: &[Value<'d>],
        mode: u64,
        liberties: &[Liberty],
    ) -> Result<Evaluated<'d>, generic::NotModelled> {
        static TARGET: LazyLock<Target> = LazyLock::new(|| Target::new("amdgcn", Some("gfx900"), "").unwrap());
        let mut context = Context {
            target: &TARGET,
            mode: FloatMode::decode(mode, false),
            exec: Val::input(domain, 64, Input::Exec),
            has_fpmath: false,
            environment: &mut Choices { domain, liberties, key: 0 },
        };
        let results: Vec<_> = self.results.iter().map(|(_, ty)| *ty).collect();
        generic::evaluate(&self.instr, operands, &results, &mut context)
    }
}

fn element(ty: &str, width: u32, random: &mut impl Rng) -> u128 {
    let fractions = [("bfloat", 7), ("half", 10), ("float", 23), ("double", 52)];
    let Some(&(_, fraction)) = fractions.iter().find(|(name, _)| ty.contains(name)) else {
        let power = 1u128 << random.random_range(0..width);
        let size = [0, 1, power, power - 1, 1 << (width - 1), random.random_range(0..=width.into())];
        let size = size
            .get(random.random_range(0..9))
            .copied()
            .unwrap_or(random.random::<u128>() >> (random.random_range(0..2) * 100));
        return if random.random_ratio(1, 4) { !size } else { size };
    };
    let top = (1u128 << (width - 1 - fraction)) - 1;
    let near_one = (top / 2 + [0, 1, 2, 7, 8, 15, 16, 31, 32, 63, 64][random.random_range(0..11)]).min(top);
    let exponent = [0, 1, top, top - 1, random.random_range(0..=top), near_one, near_one, near_one - 1];
    let (all, any) = ((1 << fraction) - 1, random.random::<u128>());
    let digits = [0, 0, 1, all, 1 << random.random_range(0..fraction), any, any, any << (fraction - 3)];
    random.random::<u128>() << (width - 1)
        | exponent[random.random_range(0..8)] << fraction
        | digits[random.random_range(0..8)] & all
}

fn register(operand: usize, dword: usize) -> Input {
    Input::Reg { file: RegFile::Vgpr, dword: (operand * DWORDS_PER_OPERAND + dword) as u16 }
}

pub fn state(operands: &[u128]) -> EntryState {
    let mut state = EntryState::default();
    for (index, value) in operands.iter().enumerate() {
        (0..4).for_each(|at| state.set(register(index, at), [u64::from((value >> (32 * at)) as u32)]));
    }
    state
}

struct Choices<'a, 'd> {
    domain: &'d dyn Domain,
    liberties: &'a [Liberty],
    key: u64,
}

impl<'d> Environment<'d> for Choices<'_, 'd> {
    fn undefined(&mut self, width: u32) -> Val<'d> {
        self.key += 1;
        Val::input(self.domain, width, Input::Undefined { key: self.key, vector: true, is_padding: false })
    }

    fn liberty(&mut self, liberty: Liberty) -> Option<Val<'d>> {
        self.liberties.contains(&liberty).then(|| self.undefined(1))
    }

    fn aperture(&mut self, space: u32) -> Option<Val<'d>> {
        Some(Val::constant(self.domain, 32, space.into()))
    }
}
