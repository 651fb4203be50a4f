//! Random LLVM IR functions that are defined on all inputs, and whose results LLVM's constant folder can compute.

use std::fmt::Write;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use waveproof_isa::target::{Feature, Target};
use waveproof_isa::value::{Format, ones};

pub const ARGUMENTS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Type {
    element: &'static str,
    bits: u32,
    lanes: u32,
}

const fn scalar(element: &'static str, bits: u32) -> Type {
    Type { element, bits, lanes: 1 }
}

const I32: Type = scalar("i32", 32);
const I64: Type = scalar("i64", 64);
const FLOAT: Type = scalar("float", 32);
const DOUBLE: Type = scalar("double", 64);
const I16: Type = scalar("i16", 16);
const HALF: Type = scalar("half", 16);
/// The last four need 16-bit instructions: without them `llc` computes halves in excess precision.
const TYPES: [Type; 11] = [
    I32,
    I32,
    I64,
    FLOAT,
    FLOAT,
    DOUBLE,
    Type { lanes: 2, ..FLOAT },
    I16,
    HALF,
    Type { lanes: 2, ..I16 },
    Type { lanes: 2, ..HALF },
];

impl Type {
    fn is_float(self) -> bool {
        !self.element.starts_with('i')
    }

    /// The name of this type with another element.
    fn of(self, element: &str) -> String {
        if self.lanes == 1 { element.into() } else { format!("<{} x {element}>", self.lanes) }
    }

    fn name(self) -> String {
        self.of(self.element)
    }

    fn splat(self, value: u32) -> String {
        if self.lanes == 1 { value.to_string() } else { format!("splat ({} {value})", self.element) }
    }
}

/// In a template, `;` separates instructions, `#n` is the result of the nth, and `$a`, `$b` and `$c` are operands of
/// type `$T`. `$B` is its type of conditions, `$W` that of twice the width, and `$I` the integer of the same width.
/// `$m` masks a shift count, `$k` is one, `$n` is the width, `$i` is an i32, and `{x|y}` is a choice.
const INTEGER: &[&str] = &[
    "{add|sub|mul|and|or|xor} $T $a, $b",
    "{add|sub|mul|and|or|xor} $T $a, $b; {add|sub|and|or|xor} $T #1, $c",
    "xor $T $a, $o; {and|or|xor} $T #1, $b",
    "{and|or|xor} $T $a, $b; xor $T #1, $o",
    "and $T $b, $m; {shl|lshr|ashr} $T $a, #1",
    "{shl|lshr|ashr} $T $a, $k; {add|or|and|xor|sub} $T #1, $b",
    "add $T $a, $b; shl $T #1, $k",
    "shl $T $a, $k; {lshr|ashr} $T #1, $j",
    "and $T $a, $b; xor $T $a, $o; and $T #2, $c; or $T #1, #3",
    "call $T @llvm.{smin|smax|umin|umax|uadd.sat|usub.sat|sadd.sat|ssub.sat}($T $a, $T $b)",
    "call $T @llvm.{smin|smax}($T $a, $T $b); call $T @llvm.{smin|smax}($T #1, $T $c)",
    "call $T @llvm.{umin|umax}($T $a, $T $b); call $T @llvm.{umin|umax}($T #1, $T $c)",
    "call $T @llvm.smin($T $a, $T $b); call $T @llvm.smax($T $a, $T $b); call $T @llvm.smin($T #2, $T $c); \
     call $T @llvm.smax($T #1, $T #3)",
    "call $T @llvm.umin($T $a, $T $b); call $T @llvm.umax($T $a, $T $b); call $T @llvm.umin($T #2, $T $c); \
     call $T @llvm.umax($T #1, $T #3)",
    "call $T @llvm.{ctpop|bitreverse|bswap}($T $a)",
    "call $T @llvm.{ctlz|cttz|abs}($T $a, i1 false)",
    "call $T @llvm.{fshl|fshr}($T $a, $T $b, $T $c)",
    "icmp {eq|ne|ult|ule|ugt|uge|slt|sle|sgt|sge} $T $a, $b; select $B #1, $T $c, $T $a",
    "icmp {eq|ne|ult|ule|ugt|uge|slt|sle|sgt|sge} $T $a, $b; {zext|sext} $B #1 to $T; {add|sub} $T $c, #2",
    "zext $T $a to $W; zext $T $b to $W; mul $W #1, #2; lshr $W #3, $n; trunc $W #4 to $T",
    "sext $T $a to $W; sext $T $b to $W; mul $W #1, #2; lshr $W #3, $n; trunc $W #4 to $T",
    "{udiv|sdiv|urem|srem} $T $a, $d",
];

const OF_I32: &[&str] = &[
    "call i32 @llvm.amdgcn.{ubfe|sbfe}(i32 $a, i32 $k, i32 $j)",
    "and i32 $b, 31; and i32 $c, 31; call i32 @llvm.amdgcn.{ubfe|sbfe}(i32 $a, i32 #1, i32 #2)",
    "and i32 $b, 31; shl i32 1, #1; add i32 #2, -1; {and|xor} i32 $a, #3",
    "and i32 $b, 31; lshr i32 $a, #1; trunc i32 #2 to i1; select i1 #3, i32 $c, i32 $a",
    "and i32 $a, 16777215; and i32 $b, 16777215; mul i32 #1, #2; {add|xor} i32 #3, $c",
    "ashr i32 $a, 8; ashr i32 $b, 8; mul i32 #1, #2; {add|xor} i32 #3, $c",
    "{lshr|ashr} i32 $a, {8|16|24}; and i32 #1, {255|65535|-1}; {add|sub|mul|and|or|xor} i32 #2, $b",
    "and i32 $a, {255|65535|-65536}; shl i32 $b, {8|16|24}; or i32 #1, #2",
    "lshr i32 $a, 16; and i32 $b, -65536; or i32 #1, #2",
    "call i32 @llvm.umax(i32 $a, i32 $b); call i32 @llvm.umin(i32 $a, i32 $b); sub i32 #1, #2; add i32 #3, $c",
    "lshr i32 $a, {0|8|16|24}; and i32 #1, 255; uitofp i32 #2 to float; bitcast float #3 to i32",
    "shl i32 $a, {1|2|3|4}; add i32 #1, $b",
];

const OF_I64: &[&str] = &[
    "trunc i64 $a to i32; zext i32 #1 to i64; zext i32 $i to i64; mul i64 #2, #3; add i64 #4, $c",
    "trunc i64 $a to i32; sext i32 #1 to i64; sext i32 $i to i64; mul i64 #2, #3; add i64 #4, $c",
    "shl i64 $a, {1|2|3|4}; add i64 #1, $b",
    "and i64 $a, 16777215; and i64 $b, 16777215; mul i64 #1, #2",
    "ashr i64 $a, 40; ashr i64 $b, 40; mul i64 #1, #2",
];

/// These make no denormal and no NaN from tame inputs.
const TAME: &[&str] = &[
    "{fadd|fsub|fmul} $T $a, $b",
    "fmul $T $a, $b; {fadd|fsub} $T #1, $c",
    "fadd $T $a, $b; fmul nsz $T #1, $2",
    "call $T @llvm.fma($T $a, $T $b, $T $c)",
    "fneg $T $a; {fadd|fmul} $T #1, $b",
    "call $T @llvm.fabs($T $a); {fadd|fsub|fmul} $T $b, #1",
];

/// `$x`, `$y` and `$z` are operands that are no signalling NaN, for which `minnum` has two right results.
const FLOATING: &[&str] = &[
    "call $T @llvm.{minnum|maxnum|minimum|maximum}($T $x, $T $y)",
    "call $T @llvm.{minnum|maxnum}($T $x, $T $y); call $T @llvm.{minnum|maxnum}($T #1, $T $z)",
    "call $T @llvm.{minimum|maximum}($T $a, $T $b); call $T @llvm.{minimum|maximum}($T #1, $T $c)",
    "{fadd|fmul} $T $a, $b; call $T @llvm.maxnum($T #1, $T zeroinitializer); call $T @llvm.minnum($T #2, $T $1)",
    "call $T @llvm.{floor|ceil|trunc|roundeven|round|canonicalize}($T $a)",
    "call $T @llvm.copysign($T $a, $T $b)",
    "fcmp {oeq|olt|ole|ogt|oge|ord|uno|une|ult|ule|ugt|uge} $T $a, $b; select $B #1, $T $c, $T $a",
    // With these two predicates, `llc` 22 miscompiles a select of the compared constant.
    "fcmp {one|ueq} $T $a, $b; fneg $T $c; select $B #1, $T $c, $T #2",
    "call $B @llvm.is.fpclass($T $a, i32 $p); select $B #1, $T $b, $T $c",
    "bitcast $T $a to $I; {sitofp|uitofp} $I #1 to $T",
    "call $I @llvm.{fptosi|fptoui}.sat($T $a); bitcast $I #1 to $T",
];

const OF_ONE_FLOAT: &[&str] = &[
    "ashr i32 $i, {22|26|28}; call $T @llvm.ldexp($T $a, i32 #1)",
    "call $T @llvm.amdgcn.fract($T $a)",
    "call $T @llvm.amdgcn.frexp.mant($T $a)",
    "{sitofp|uitofp} i32 $i to $T",
    "call i32 @llvm.{fptosi|fptoui}.sat($T $a); sitofp i32 #1 to $T",
];

const OF_F32: &[&str] = &[
    "call float @llvm.amdgcn.fmul.legacy(float $a, float $b)",
    "call i32 @llvm.amdgcn.frexp.exp(float $a); bitcast i32 #1 to float",
    "call <2 x half> @llvm.amdgcn.cvt.pkrtz(float $a, float $b); bitcast <2 x half> #1 to float",
    "call float @llvm.amdgcn.cvt.off.f32.i4(i32 $i)",
    "fpext float $a to double; fpext float $b to double; fmul double #1, #2; fptrunc double #3 to float",
];

const OF_F16: &[&str] = &[
    "fpext half $a to float; fpext half $b to float; bitcast i32 $i to float; \
     call float @llvm.fma(float #1, float #2, float #3); fptrunc float #4 to half",
    "bitcast i32 $i to float; fptrunc float #1 to half",
];

/// A function of six i32 arguments.
pub struct Program {
    /// How many of the arguments, from the first, are in SGPRs.
    pub scalars: usize,
    /// It flushes denormals and is not in IEEE mode, which brings out mad and omod. It needs tame inputs.
    pub is_tame: bool,
    body: String,
}

impl Program {
    pub fn random(target: &Target, random: &mut ChaCha8Rng) -> Program {
        let (scalars, is_tame) = (*[0, 0, 2, ARGUMENTS].choose(random).unwrap(), random.random_ratio(1, 10));
        let types = &TYPES[..if target.has(Feature::GFX8) { 11 } else { 7 }];
        let mut builder = Builder { random, target, body: String::new(), count: 0, last: None, is_tame };
        let mut ty = if is_tame { FLOAT } else { *types.choose(builder.random).unwrap() };
        for _ in 0..builder.random.random_range(1..=3) {
            if !is_tame && builder.random.random_ratio(1, 4) {
                ty = *types.choose(builder.random).unwrap();
            }
            builder.operation(ty);
        }
        let mut result = builder.last.take().unwrap();
        if is_tame {
            // omod and nsz change the sign of a zero.
            result.0 = builder.emit(&format!("fadd float {}, 0.0", result.0));
        }
        let result = builder.without_nan(result);
        let bits = builder.reinterpret(result, I64);
        writeln!(builder.body, "  %result = bitcast i64 {bits} to <2 x float>").unwrap();
        Program { scalars, is_tame, body: builder.body }
    }

    pub fn definition(&self, name: &str) -> String {
        let argument = |index| format!("i32 {}%a{index}", if index < self.scalars { "inreg " } else { "" });
        let arguments = (0..ARGUMENTS).map(argument).collect::<Vec<_>>().join(", ");
        let mode = if self.is_tame { r#""denormal-fp-math-f32"="preserve-sign""# } else { r#""amdgpu-ieee"="true""# };
        format!(
            "define amdgpu_cs <2 x float> @{name}({arguments}) {mode} {{\n{}  ret <2 x float> %result\n}}\n",
            self.body
        )
    }

    /// A function that has the result for `inputs` as its constant value.
    pub fn applied(&self, name: &str, inputs: &[u32; ARGUMENTS]) -> String {
        let bind = |(index, value)| format!("  %a{index} = bitcast i32 {value} to i32\n");
        let bindings: String = inputs.iter().enumerate().map(bind).collect();
        format!(
            "define i64 @{name}() {{\n{bindings}{}  %bits = bitcast <2 x float> %result to i64\n  ret i64 %bits\n}}\n",
            self.body
        )
    }

    pub fn inputs(&self, random: &mut ChaCha8Rng) -> [u32; ARGUMENTS] {
        let mut inputs = [0; ARGUMENTS];
        for pair in inputs.chunks_mut(2) {
            let ty = if self.is_tame { FLOAT } else { *TYPES.choose(random).unwrap() };
            let bits =
                (0..64 / ty.bits).fold(0u64, |all, _| all.unbounded_shl(ty.bits) | number(ty, self.is_tame, random));
            pair.copy_from_slice(&[bits as u32, (bits >> 32) as u32]);
        }
        if random.random_ratio(1, 5) {
            inputs.copy_within(0..2, 2);
        }
        inputs
    }
}

/// The bits of one element, with a taste for corner cases.
fn number(ty: Type, is_tame: bool, random: &mut ChaCha8Rng) -> u64 {
    let (bits, top) = (random.random::<u64>(), 1 << (ty.bits - 1));
    let value = if ty.is_float() {
        let format = Format::of_width(ty.bits);
        let moderate = format.power_of_two(random.random_range(-3..6)) | bits & ones(format.fraction_bits());
        let short = moderate & !ones(format.fraction_bits() - 3);
        let (infinity, one) = (format.infinity(), format.power_of_two(0));
        let odd = [
            0,
            1,
            one,
            one - 1,
            infinity,
            infinity - 1,
            infinity + 1,
            format.quiet_nan(),
            bits & ones(format.fraction_bits()),
        ];
        let choices = [moderate, short, if is_tame { one } else { *odd.choose(random).unwrap() }];
        choices.choose(random).unwrap() | bits & top
    } else {
        *[bits, bits, bits % 70, (bits % 20).wrapping_neg(), top, top - 1, 1 << (bits % u64::from(ty.bits))]
            .choose(random)
            .unwrap()
    };
    value & ones(ty.bits)
}

struct Builder<'a> {
    random: &'a mut ChaCha8Rng,
    target: &'a Target,
    body: String,
    count: u32,
    last: Option<(String, Type)>,
    is_tame: bool,
}

impl Builder<'_> {
    fn emit(&mut self, instruction: &str) -> String {
        self.count += 1;
        writeln!(self.body, "  %v{} = {instruction}", self.count).unwrap();
        format!("%v{}", self.count)
    }

    /// IR leaves the bits of a computed NaN open, so it is replaced before anything reads them.
    fn without_nan(&mut self, (value, ty): (String, Type)) -> (String, Type) {
        if !ty.is_float() || self.is_tame {
            return (value, ty);
        }
        let (name, marker) = (ty.name(), float_constant(ty, "1234.0"));
        let is_nan = self.emit(&format!("fcmp uno {name} {value}, {value}"));
        (self.emit(&format!("select {} {is_nan}, {name} {marker}, {name} {value}", ty.of("i1"))), ty)
    }

    /// The bits of a value, cut or extended, as another type.
    fn reinterpret(&mut self, (value, from): (String, Type), to: Type) -> String {
        if from == to {
            return value;
        }
        let (from_bits, to_bits) = (from.bits * from.lanes, to.bits * to.lanes);
        let mut value = self.emit(&format!("bitcast {} {value} to i{from_bits}", from.name()));
        if from_bits != to_bits {
            let cast = if from_bits > to_bits { "trunc" } else { ["zext", "sext"].choose(self.random).unwrap() };
            value = self.emit(&format!("{cast} i{from_bits} {value} to i{to_bits}"));
        }
        self.emit(&format!("bitcast i{to_bits} {value} to {}", to.name()))
    }

    /// An argument, a part or a pair of them, or sometimes a constant.
    fn leaf(&mut self, ty: Type) -> String {
        let (index, bits) = (self.random.random_range(0..ARGUMENTS), ty.bits * ty.lanes);
        if self.random.random_ratio(1, 6) {
            let elements = (0..ty.lanes).map(|_| number(ty, self.is_tame, self.random));
            let value = elements.fold(0u64, |all, element| all.unbounded_shl(ty.bits) | element);
            return self.emit(&format!("bitcast i{bits} {value} to {}", ty.name()));
        }
        let source = match bits {
            64 => {
                let low = self.emit(&format!("insertelement <2 x i32> poison, i32 %a{}, i32 0", index & !1));
                (
                    self.emit(&format!("insertelement <2 x i32> {low}, i32 %a{}, i32 1", index | 1)),
                    Type { lanes: 2, ..I32 },
                )
            }
            16 if self.random.random_ratio(1, 3) => (self.emit(&format!("lshr i32 %a{index}, 16")), I32),
            _ => (format!("%a{index}"), I32),
        };
        let value = self.reinterpret(source, ty);
        if ty.lanes == 1 || !self.random.random_ratio(1, 3) {
            return value;
        }
        let [low, high] = [(); 2].map(|()| self.random.random_range(0..2));
        self.emit(&format!("shufflevector {0} {value}, {0} poison, <2 x i32> <i32 {low}, i32 {high}>", ty.name()))
    }

    fn templates(&self, ty: Type) -> Vec<&'static str> {
        let lists: &[&[&str]] = match ty {
            _ if self.is_tame => &[TAME],
            I32 => &[INTEGER, OF_I32],
            I64 => &[INTEGER, OF_I64],
            FLOAT => &[TAME, FLOATING, OF_ONE_FLOAT, OF_F32],
            HALF => &[TAME, FLOATING, OF_ONE_FLOAT, OF_F16],
            DOUBLE => &[TAME, FLOATING, OF_ONE_FLOAT],
            _ if ty.is_float() => &[TAME, FLOATING],
            _ => &[INTEGER],
        };
        let mut templates = lists.concat();
        templates.retain(|template| self.is_tame || !template.contains("nsz"));
        if ty == I32 && self.target.has(Feature::GFX8) {
            templates.push("and i32 $c, 252645135; call i32 @llvm.amdgcn.perm(i32 $a, i32 $b, i32 #1)");
        }
        templates
    }

    fn operation(&mut self, ty: Type) {
        let mut text = self.templates(ty).choose(self.random).unwrap().to_string();
        while let Some((start, end)) = text.find('{').zip(text.find('}')) {
            let choice = text[start + 1..end].split('|').collect::<Vec<_>>().choose(self.random).unwrap().to_string();
            text.replace_range(start..=end, &choice);
        }
        let mut operands = [(); 3].map(|()| self.leaf(ty));
        if let Some(last) = self.last.take() {
            let reads_bits = last.1 != ty || ["copysign", "bitcast", "fpclass"].iter().any(|word| text.contains(word));
            let last = if reads_bits { self.without_nan(last) } else { last };
            operands[self.random.random_range(0..2)] = self.reinterpret(last, ty);
        }
        let (name, condition) = (ty.name(), ty.of("i1"));
        for ((any, quiet), operand) in ["$a", "$b", "$c"].into_iter().zip(["$x", "$y", "$z"]).zip(operands) {
            if text.contains(quiet) {
                let quieted = self.emit(&format!("fmul {name} {operand}, {}", float_constant(ty, "1.5")));
                text = text.replace(quiet, &quieted);
            }
            text = text.replace(any, &operand);
        }
        let wide = Type { element: if ty.bits == 16 { "i32" } else { "i64" }, ..ty };
        let all_ones = if ty.lanes == 1 { "-1".into() } else { format!("splat ({} -1)", ty.element) };
        let words = [
            ("$T", name),
            ("$B", condition),
            ("$W", ty.of(&format!("i{}", 2 * ty.bits))),
            ("$I", ty.of(&format!("i{}", ty.bits))),
            ("$m", ty.splat(ty.bits - 1)),
            ("$k", ty.splat(self.random.random_range(0..ty.bits))),
            ("$j", ty.splat(self.random.random_range(0..ty.bits))),
            ("$d", ty.splat(self.random.random_range(2..100))),
            ("$n", wide.splat(ty.bits)),
            ("$o", all_ones),
            ("$p", self.random.random_range(0..1024).to_string()),
            ("$1", float_constant(ty, "1.0")),
            ("$2", float_constant(ty, ["2.0", "4.0", "0.5"].choose(self.random).unwrap())),
            ("$i", format!("%a{}", self.random.random_range(0..ARGUMENTS))),
        ];
        text = words.iter().fold(text, |text, (word, meaning)| text.replace(word, meaning));
        text = (1..=5).fold(text, |text, step| text.replace(&format!("#{step}"), &format!("%v{}", self.count + step)));
        self.last = text.split(';').map(|instruction| (self.emit(instruction.trim()), ty)).last();
    }
}

fn float_constant(ty: Type, value: &str) -> String {
    if ty.lanes == 1 { value.into() } else { format!("splat ({} {value})", ty.element) }
}
