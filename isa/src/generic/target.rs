//! The `G_AMDGPU_*` opcodes and the intrinsics that stand for one machine instruction. Each runs that instruction's
//! row of the opcode table.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use waveproof_mir::InstrFlags as Flags;

use super::row::Width::{Any, Bits, F, Narrow, T};
use super::row::{BIT, Call, Row, Step, WORD, each, pair, whole};
use super::{Element, Int, Liberty, Value};
use crate::ops::{self, Args};
use crate::table::{self, SrcMods, Traits, Type};
use crate::value::Val;

impl<'d> Call<'_, '_, 'd> {
    /// What the machine's row `name` sees of `sources`, with no modifier set. `@` stands for the first one's width.
    pub(super) fn machine_args(&self, name: &str, sources: &[Val<'d>]) -> Option<Args<'d>> {
        static ROWS: LazyLock<FxHashMap<&str, &table::Row>> =
            LazyLock::new(|| ops::rows().iter().rev().map(|row| (row.name.as_str(), row)).collect());
        let row = *ROWS.get(&*name.replace('@', &sources.first()?.width().to_string()))?;
        let (exec, mode) = (self.context.exec, self.context.mode);
        let is_float = row.dst.iter().chain(&row.srcs).any(|ty| ty.is_float());
        if sources.len() != row.srcs.len() || (is_float && mode.is_none()) {
            return None;
        }
        let mut args = [exec; 3];
        for ((arg, source), ty) in args.iter_mut().zip(sources).zip(&row.srcs) {
            *arg = (source.width() == ty.bits() || !ty.is_float()).then(|| source.resize(ty.bits()))?;
            if ty.is_ieee() && !ty.is_packed() && !row.is(Traits::RAW) && !mode?.denormals(arg.format()).input {
                *arg = arg.flush_denormal();
            }
        }
        let ([a, b, c], target) = (args, self.context.target);
        let (mods, flags, mode) = ([SrcMods::empty(); 3], Flags::empty(), mode.filter(|_| is_float));
        Some(Args { a, b, c, old: exec, flag: exec, exec, clamp: false, control: 0, mods, flags, mode, target, row })
    }
}

pub(super) fn run<'d>(args: &Args<'d>) -> Val<'d> {
    let result = (args.row.operation)(args);
    let result = match args.row.dst.filter(|ty| ty.is_ieee() && !args.row.is(Traits::RAW)) {
        Some(Type::V2F16) => ops::assemble(ops::parts(result, 16).map(|half| args.flush_output(half))),
        Some(_) => args.flush_output(result),
        None => result,
    };
    if args.clamp && args.row.dst.is_some_and(Type::is_ieee) { args.clamped(result) } else { result }
}

impl<'d> Step<'_, '_, 'd> {
    pub fn machine(&self, name: &str, sources: &[Val<'d>]) -> Option<Val<'d>> {
        Some(run(&self.call.machine_args(name, sources)?))
    }

    fn registers(&self) -> Vec<Val<'d>> {
        self.args.iter().map(|arg| arg.bits.low()).collect()
    }
}

/// Elements are floats or integers as the machine's row says.
fn same<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let is_plain = x.call.operands.iter().all(|value| value.ty.kind == super::Kind::Plain);
    let args = x.call.machine_args(x.call.row.machine, &x.registers()).filter(|_| is_plain);
    match args {
        Some(args) => under_flags(x, &args),
        None => x.refuse(),
    }
}

fn under_flags<'d>(x: &mut Step<'_, '_, 'd>, args: &Args<'d>) -> Int<'d> {
    for (index, ty) in args.row.srcs.iter().enumerate() {
        if ty.is_ieee() && !args.row.is(Traits::CLASS) {
            x.promise_finite(x.float(index));
        }
    }
    let result = run(args);
    if args.row.dst.is_some_and(Type::is_ieee) { x.finish(result) } else { Int::from(result).resize(true, x.width()) }
}

/// For an instruction that takes a short vector as one register. The immediates go to `configure`.
fn packed<'d>(x: &mut Call<'_, '_, 'd>, configure: fn(&mut Args<'d>, &[i64]) -> Option<()>) -> Option<Vec<Value<'d>>> {
    let register = |value: &Value<'d>| (value.ty.bits() <= 32).then(|| value.dwords()[0]);
    let sources: Vec<_> = x.operands.iter().map(register).collect::<Option<_>>()?;
    let mut args = x.machine_args(x.row.machine, &sources)?;
    configure(&mut args, &(0..).map_while(|index| x.immediate(index)).collect::<Vec<_>>())?;
    let poison = x.operands.iter().map(Value::poison).reduce(super::When::or)?;
    let (result, ty) = (run(&args), *x.results.first()?);
    Some(vec![Value::from_parts(ty, &[Element::new(result, poison)], 0).filter(|_| result.width() == ty.bits())?])
}

fn plain<'d>(x: &mut Call<'_, '_, 'd>) -> Option<Vec<Value<'d>>> {
    packed(x, |_, immediates| immediates.is_empty().then_some(()))
}

/// Each half of the result comes from one operand.
fn by_halves<'d>(x: &mut Call<'_, '_, 'd>) -> Option<Vec<Value<'d>>> {
    let ([low, high], whole) = (x.operands, plain(x)?.pop()?) else { return None };
    let halves =
        [(low, 0), (high, 16)].map(|(from, at)| Element::new(whole.dwords()[0].extract(at, 16), from.poison()));
    Some(vec![Value::from_parts(whole.ty, &halves, 0)?])
}

/// Each byte of the result comes from one operand, and nothing says that poison in another spoils it.
fn by_bytes<'d>(x: &mut Call<'_, '_, 'd>) -> Option<Vec<Value<'d>>> {
    let (mut results, spreads) = (plain(x)?, x.liberty(Liberty::Poison));
    for element in results.iter_mut().flat_map(|result| &mut result.elements) {
        element.poison.0 = element.poison.0.filter(|_| spreads.is_some());
    }
    Some(results)
}

/// From gfx11 a signed dot product of bytes or nibbles is the mixed one. Both compute the same.
fn clamping<'d>(x: &mut Call<'_, '_, 'd>) -> Option<Vec<Value<'d>>> {
    packed(x, |args, immediates| {
        let (&clamp, signs) = immediates.split_last()?;
        args.clamp = clamp != 0;
        for (mods, &is_signed) in args.mods.iter_mut().zip(signs) {
            mods.set(SrcMods::NEG, is_signed != 0);
        }
        Some(())
    })
}

fn with_table<'d>(x: &mut Call<'_, '_, 'd>) -> Option<Vec<Value<'d>>> {
    packed(x, |args, immediates| immediates.first().map(|&table| args.control = table as u8 as u64))
}

fn product_24<'d, const SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a, b] = x.ints().map(|factor| factor.extract(0, 24).resize(SIGNED, x.width()));
    &a * &b
}

/// The second result is the carry.
fn with_flag<'d>(x: &mut Step<'_, '_, 'd>, sources: &[Val<'d>]) -> Int<'d> {
    let Some(args) = x.call.machine_args(x.call.row.machine, sources) else { return x.refuse() };
    let result = run(&args);
    x.second = args.row.second.map(|flag| super::integer::condition(x.call.results[1].width, flag(&args, result)));
    result.into()
}

fn division_scale<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let (numerator, denominator) = (x.a().low(), x.b().low());
    let Some(scales_numerator) = x.call.immediate(0) else { return x.refuse() };
    with_flag(x, &[if scales_numerator != 0 { numerator } else { denominator }, denominator, numerator])
}

fn division_fma<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let registers = x.registers();
    match x.call.machine_args(x.call.row.machine, &registers[..3]) {
        Some(args) => under_flags(x, &Args { flag: registers[3], ..args }),
        None => x.refuse(),
    }
}

fn field<'d, const SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [value, offset, width] = x.ints().map(|int| int.low());
    if !matches!(value.width(), 32 | 64) {
        return x.refuse();
    }
    // The scalar and the vector instruction read a width of the register's size or more in different ways.
    let result = ops::field(value, offset, width.trunc(value.width().ilog2()), SIGNED);
    let unknown = Val::uninterpreted(x.call.row.name, value.width(), &[value, offset, width]);
    x.or_by(super::Liberty::Uncanonical, result, |_| width.ult(u64::from(value.width())).select(result, unknown)).into()
}

/// The machine's clamp bit on a maximum of the operand with itself.
fn clamp<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let source = x.floats(1)[0];
    match x.call.machine_args("V_MAX_F@", &[source; 2]).filter(|_| !x.gives_bfloat()) {
        Some(args) => x.finish(run(&Args { clamp: true, ..args })),
        None => x.refuse(),
    }
}

fn on_operand<'d>(x: &mut Step<'_, '_, 'd>, name: &str) -> Int<'d> {
    let found = x.machine(name, &[x.a().low()]);
    found.map_or_else(|| x.refuse(), Int::from)
}

pub(super) fn rows() -> Vec<Row> {
    let unary = [
        ("amdgcn.rcp", "V_RCP_F@"),
        ("amdgcn.rcp.legacy", "V_RCP_LEGACY_F@"),
        ("amdgcn.rsq", "V_RSQ_F@"),
        ("amdgcn.rsq.legacy", "V_RSQ_LEGACY_F@"),
        ("amdgcn.rsq.clamp", "V_RSQ_CLAMP_F@"),
        ("amdgcn.sqrt", "V_SQRT_F@"),
        ("amdgcn.exp2", "V_EXP_F@"),
        ("amdgcn.log", "V_LOG_F@"),
        ("amdgcn.log.clamp", "V_LOG_CLAMP_F@"),
        ("amdgcn.sin", "V_SIN_F@"),
        ("amdgcn.cos", "V_COS_F@"),
        ("amdgcn.tanh", "V_TANH_F@"),
        ("amdgcn.fract", "V_FRACT_F@"),
        ("amdgcn.frexp.mant", "V_FREXP_MANT_F@"),
        ("G_AMDGPU_RCP_IFLAG", "V_RCP_IFLAG_F@"),
    ];
    let binary = [
        ("amdgcn.fmul.legacy", "V_MUL_LEGACY_F@"),
        ("G_AMDGPU_FMIN_LEGACY", "V_MIN_LEGACY_F@"),
        ("G_AMDGPU_FMAX_LEGACY", "V_MAX_LEGACY_F@"),
    ];
    let ternary = [
        ("amdgcn.fma.legacy", "V_FMA_LEGACY_F@"),
        ("amdgcn.fmad.ftz", "V_MAD_F@"),
        ("amdgcn.fmed3", "V_MED3_F@"),
        ("amdgcn.div.fixup", "V_DIV_FIXUP_F@"),
        ("amdgcn.cubeid", "V_CUBEID_F@"),
        ("amdgcn.cubema", "V_CUBEMA_F@"),
        ("amdgcn.cubesc", "V_CUBESC_F@"),
        ("amdgcn.cubetc", "V_CUBETC_F@"),
        ("G_AMDGPU_FMED3", "V_MED3_F@"),
        ("G_AMDGPU_SMED3", "V_MED3_I@"),
        ("G_AMDGPU_UMED3", "V_MED3_U@"),
    ];
    let on_registers = [
        ("amdgcn.mulhi.u24", "V_MUL_HI_U32_U24"),
        ("amdgcn.mulhi.i24", "V_MUL_HI_I32_I24"),
        ("amdgcn.sffbh", "V_FFBH_I@"),
        ("amdgcn.lerp", "V_LERP_U8"),
        ("amdgcn.sad.u8", "V_SAD_U8"),
        ("amdgcn.sad.hi.u8", "V_SAD_HI_U8"),
        ("amdgcn.sad.u16", "V_SAD_U16"),
        ("amdgcn.msad.u8", "V_MSAD_U8"),
        ("amdgcn.mbcnt.lo", "V_MBCNT_LO_U32_B32"),
        ("amdgcn.mbcnt.hi", "V_MBCNT_HI_U32_B32"),
        ("amdgcn.prng.b32", "V_PRNG_B32"),
        ("amdgcn.s.bitreplicate", "S_BITREPLICATE_B64_B32"),
        ("amdgcn.cvt.off.f32.i4", "V_CVT_OFF_F32_I4"),
        ("amdgcn.sat.pk4.i4.i8", "V_SAT_PK4_I4_I8"),
        ("amdgcn.sat.pk4.u4.u8", "V_SAT_PK4_U4_U8"),
        ("amdgcn.fdot2.f16.f16", "V_DOT2_F16_F16"),
        ("amdgcn.fdot2.bf16.bf16", "V_DOT2_BF16_BF16"),
        ("G_AMDGPU_CVT_F32_UBYTE0", "V_CVT_F32_UBYTE0"),
        ("G_AMDGPU_CVT_F32_UBYTE1", "V_CVT_F32_UBYTE1"),
        ("G_AMDGPU_CVT_F32_UBYTE2", "V_CVT_F32_UBYTE2"),
        ("G_AMDGPU_CVT_F32_UBYTE3", "V_CVT_F32_UBYTE3"),
    ];
    let packing = [
        ("amdgcn.cvt.pkrtz", "V_CVT_PKRTZ_F16_F32"),
        ("amdgcn.cvt.pknorm.i16", "V_CVT_PKNORM_I16_F32"),
        ("amdgcn.cvt.pknorm.u16", "V_CVT_PKNORM_U16_F32"),
        ("amdgcn.cvt.pk.i16", "V_CVT_PK_I16_I32"),
        ("amdgcn.cvt.pk.u16", "V_CVT_PK_U16_U32"),
        ("G_AMDGPU_CVT_PK_I16_I32", "V_CVT_PK_I16_I32"),
    ];
    let placing = [
        ("amdgcn.alignbyte", "V_ALIGNBYTE_B32"),
        ("amdgcn.perm", "V_PERM_B32"),
        ("amdgcn.cvt.pk.u8.f32", "V_CVT_PK_U8_F32"),
        ("amdgcn.ashr.pk.i8.i32", "V_ASHR_PK_I8_I32"),
        ("amdgcn.ashr.pk.u8.i32", "V_ASHR_PK_U8_I32"),
    ];
    let dots = [
        ("amdgcn.sdot2", "V_DOT2_I32_I16"),
        ("amdgcn.udot2", "V_DOT2_U32_U16"),
        ("amdgcn.sdot4", "V_DOT4_I32_I8"),
        ("amdgcn.udot4", "V_DOT4_U32_U8"),
        ("amdgcn.sudot4", "V_DOT4_I32_IU8"),
        ("amdgcn.sdot8", "V_DOT8_I32_I4"),
        ("amdgcn.udot8", "V_DOT8_U32_U4"),
        ("amdgcn.sudot8", "V_DOT8_I32_IU4"),
        ("amdgcn.fdot2", "V_DOT2_F32_F16"),
        ("amdgcn.fdot2.f32.bf16", "V_DOT2_F32_BF16"),
    ];
    const WIDE_SUM: &[super::row::Width] = &[Bits(64), Any, WORD, WORD, Bits(64)];
    let mut rows = vec![
        each("amdgcn.mul.u24", &[Narrow, WORD, WORD], product_24::<false>),
        each("amdgcn.mul.i24", &[Narrow, WORD, WORD], product_24::<true>),
        each("amdgcn.ubfe", &[T, T, WORD, WORD], field::<false>),
        each("amdgcn.sbfe", &[T, T, WORD, WORD], field::<true>),
        each("amdgcn.class", &[BIT, F, WORD], same).like("V_CMP_CLASS_F@"),
        each("amdgcn.trig.preop", &[F, F, WORD], same).like("V_TRIG_PREOP_F@"),
        pair("amdgcn.div.scale", &[F, BIT, F, F], division_scale).like("V_DIV_SCALE_F@"),
        each("amdgcn.div.fmas", &[F, F, F, F, BIT], division_fma).like("V_DIV_FMAS_F@"),
        each("amdgcn.s.wqm", &[F; 2], same).like("S_WQM_B@"),
        each("amdgcn.s.quadmask", &[F; 2], same).like("S_QUADMASK_B@"),
        each("amdgcn.frexp.exp", &[Narrow, F], |x| {
            let name = if x.a().width() == 16 { "V_FREXP_EXP_I16_F@" } else { "V_FREXP_EXP_I32_F@" };
            on_operand(x, name).resize(true, x.width())
        }),
        whole("amdgcn.bitop3", with_table).like("V_BITOP3_B@"),
        each("G_AMDGPU_FFBH_U32", &[WORD, Narrow], |x| on_operand(x, "S_FLBIT_I32_B@")),
        each("G_AMDGPU_FFBL_B32", &[WORD, Narrow], |x| on_operand(x, "S_FF1_I32_B@")),
        each("G_AMDGPU_CLAMP", &[F; 2], clamp),
        pair("G_AMDGPU_MAD_U64_U32", WIDE_SUM, |x| with_flag(x, &x.registers())).like("V_MAD_U64_U32"),
        pair("G_AMDGPU_MAD_I64_I32", WIDE_SUM, |x| with_flag(x, &x.registers())).like("V_MAD_I64_I32"),
        each("G_AMDGPU_S_MUL_U64_U32", &[Bits(64); 3], extended_product::<false>),
        each("G_AMDGPU_S_MUL_I64_I32", &[Bits(64); 3], extended_product::<true>),
    ];
    rows.extend(unary.map(|(name, machine)| each(name, &[F; 2], same).like(machine)));
    rows.extend(binary.map(|(name, machine)| each(name, &[F; 3], same).like(machine)));
    rows.extend(ternary.map(|(name, machine)| each(name, &[F; 4], same).like(machine)));
    rows.extend(on_registers.map(|(name, machine)| whole(name, plain).like(machine)));
    rows.extend(packing.map(|(name, machine)| whole(name, by_halves).like(machine)));
    rows.extend(placing.map(|(name, machine)| whole(name, by_bytes).like(machine)));
    rows.extend(dots.map(|(name, machine)| whole(name, clamping).like(machine)));
    rows
}

/// The operands are known to be extended from 32 bits.
fn extended_product<'d, const SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.poison_if(!(x.a().fits(SIGNED, 32) & x.b().fits(SIGNED, 32)));
    let [a, b] = x.ints().map(|factor| factor.extract(0, 32).resize(SIGNED, 64));
    &a * &b
}
