//! The simplifier against Z3. A random term is built with and without it, and Z3 must find the two equal.
//!
//! No rule depends on a particular width, so words are short and the wave has eight lanes. That keeps each query
//! small, and makes the coincidences that rules look for common.

use arbitrary::Unstructured;
use rustc_hash::FxHashMap;
use waveproof_isa::value::{Domain, Format, Id, Input, Rounding, Val};
use waveproof_mir::RegFile;

use super::{Agreement, ask, numbers};
use crate::sampling::Sampler;
use crate::testing::Test;
use waveproof_refine::Differs;
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Args, Graph, Head, TRUE, Terms};
use waveproof_smt::solver::Precision;

const LANES: u32 = 8;
const STEPS: usize = 24;
const TESTS: usize = 12;
/// Kinds of step. Those from `EASY_KINDS` on do arithmetic on double words or go through f32, which is slow in Z3.
const KINDS: u8 = 51;
const EASY_KINDS: u8 = 42;

type Shift = for<'d> fn(Val<'d>, u32) -> Val<'d>;
const SHIFT_RIGHT: Shift = |a, count| a >> count;

/// Checks the terms that `bytes` describe: on concrete states, and then with Z3 if `with_solver`.
pub fn simplifier_agrees(bytes: &[u8], with_solver: bool) -> Result<Agreement, String> {
    agrees(bytes, with_solver, SHIFT_RIGHT)
}

/// The same check with a seeded fault: the simplified side takes a logical shift for an arithmetic one.
pub fn faulty_simplifier_agrees(bytes: &[u8]) -> Result<Agreement, String> {
    agrees(bytes, true, |a, count| a.ashr(a.lit(count.into())))
}

/// The terms that `bytes` describe, one to a line.
pub fn terms_text(bytes: &[u8]) -> String {
    let plain = Graph::new(LANES, false);
    let made = terms(&plain, &draws(bytes), SHIFT_RIGHT, false);
    made.iter().map(|term| plain.terms().text(term.id(), 3) + "\n").collect()
}

fn draws(bytes: &[u8]) -> Vec<u64> {
    std::iter::repeat_with(numbers(&mut Unstructured::new(bytes))).take(STEPS * 6).collect()
}

fn agrees(bytes: &[u8], with_solver: bool, shift_right: Shift) -> Result<Agreement, String> {
    let draws = draws(bytes);
    let (plain, simplified) = (Graph::new(LANES, false), Graph::new(LANES, true));
    let (originals, results) =
        (terms(&plain, &draws, SHIFT_RIGHT, with_solver), terms(&simplified, &draws, shift_right, with_solver));
    let (mut copies, mut differs, mut goals) = (FxHashMap::default(), Val::constant(&plain, 1, 0), Vec::new());
    for (original, result) in originals.into_iter().zip(results) {
        let copy = copy(&simplified.terms(), result.id(), &plain, &mut copies);
        differs = differs | original.ne(Val::of(&plain, copy));
        goals.push(Goal { path: TRUE, after_path: TRUE, lanes: TRUE, before: original.id(), after: copy });
    }
    let terms = &*plain.terms();
    let wrong = |goal: &Goal| {
        format!("the simplifier turned\n  {}\ninto\n  {}", terms.text(goal.before, 6), terms.text(goal.after, 6))
    };
    let mut sampler = Sampler::new(terms, false, draws[0]);
    for state in std::iter::repeat_with(|| sampler.state()).take(TESTS) {
        let mut test = Test::new(&state, LANES);
        if let Some(goal) = goals.iter().find(|&&goal| test.difference(terms, goal) != Differs::No) {
            return Err(wrong(goal));
        }
    }
    if !with_solver {
        return Ok(Agreement::Undecided);
    }
    let precision = |arithmetic| [Precision { whole_terms: true, arithmetic, all_lanes: true }];
    let all = Goal { before: differs.id(), after: waveproof_smt::graph::FALSE, ..goals[0] };
    if let Some(agreement) = ask(terms, all, &[], &precision(false)) {
        return Ok(agreement);
    }
    let answers = goals.iter().filter(|goal| !goal.is_met());
    let mut answers = answers.map(|goal| ask(terms, *goal, &[], &precision(true)).ok_or_else(|| wrong(goal)));
    answers.find(|answer| *answer != Ok(Agreement::Shown)).unwrap_or(Ok(Agreement::Shown))
}

/// Terms that share much, from a few inputs.
fn terms<'d>(domain: &'d dyn Domain, draws: &[u64], shift_right: Shift, for_solver: bool) -> Vec<Val<'d>> {
    let input = |file, dword, width| Val::input(domain, width, Input::Reg { file, dword });
    let exec = Val::input(domain, LANES, Input::Exec);
    let mut words = vec![
        input(RegFile::Vgpr, 0, 8),
        input(RegFile::Vgpr, 1, 8),
        input(RegFile::Sgpr, 0, 8),
        input(RegFile::Sgpr, 1, 8),
        exec,
    ];
    let mut conditions = vec![exec.mask_bit(), input(RegFile::Scc, 0, 1)];
    // Each term uses a few kinds of operation, so that rules of one family meet.
    let (kinds, mut made) = (draws[0].to_le_bytes(), Vec::new());
    // The solver gets either a long run of easy steps or a short run of hard ones.
    let (range, steps) = match for_solver {
        false => (0..KINDS, STEPS),
        true if draws[1].is_multiple_of(3) => (EASY_KINDS..KINDS, 1 + (draws[1] >> 8) as usize % 2),
        true => (0..EASY_KINDS, STEPS),
    };
    for step in draws.chunks_exact(6).skip(1).take(steps) {
        let pick = |pool: &[Val<'d>], draw: u64| {
            pool[if draw & 1 == 0 {
                (draw >> 1) as usize % pool.len()
            } else {
                pool.len() - 1 - (draw >> 1) as usize % 2
            }]
        };
        let constant = exec.lit([0, 1, 2, 0xff, 0x0f, 0xf0, 0x80, 0x7f, 0x3c, step[4] >> 8][step[4] as usize % 10]);
        let (a, p, q) = (pick(&words, step[1]), pick(&conditions, step[3]), pick(&conditions, step[3] >> 16));
        let b = if step[5].is_multiple_of(3) { constant } else { pick(&words, step[2]) };
        let (count, at) = ((step[5] >> 8) as u32 % 9, 1 + (step[5] >> 16) as u32 % 7);
        let kind = if step[0].is_multiple_of(4) { (step[0] >> 8) as u8 } else { kinds[(step[0] >> 8) as usize % 8] };
        let kind = range.start + kind % (range.end - range.start);
        let half = a.concat(b);
        let value = match kind {
            0 => !a,
            1 => a & b,
            2 => a | b,
            3 => a ^ b,
            4 | 5 => a + b,
            6 => a - b,
            7 => a * b,
            8 => a << count,
            9 => shift_right(a, count),
            10 => a.ashr(a.lit(count.into())),
            11 => [a << b, a >> b, a.ashr(b)][at as usize % 3],
            12 => [a.umin(b), a.umax(b), a.smin(b), a.smax(b)][at as usize % 4],
            13 => a.trunc(at).sext(8),
            14 => a.extract(at, 8 - at).concat(b.trunc(at)),
            15 => half.extract(count, 8),
            16 => (half + pick(&words, step[4]).zext(16)).extract(count, 8),
            17 => (a.trunc(at) + b.trunc(at)).zext(8),
            18 | 19 => p.select(a, b),
            20 => p.select(constant, constant.lit([0, 1, 0xff][at as usize % 3])),
            21 => p.select(a.assuming(p), b.assuming(!p)),
            22 => p.ballot(),
            23 => a.at_lane([constant, b, b.first_lane()][at as usize % 3]),
            24 => a.at_lane(p.ballot().first_lane()),
            25 => Val::lane(domain).trunc(8),
            26 => a.reverse_bits(),
            27 => a.eq(b),
            28 => [a.ult(b), b.ult(a), a.slt(b), b.slt(a)][at as usize % 4],
            29 => a.bit(at),
            30 => a.mask_bit(),
            31 => a.trunc(4).concat(b.trunc(4)).mask_bit(),
            32 => !p,
            33 => p & q,
            34 => [p | q, p ^ q, p.eq(q)][at as usize % 3],
            35 => p.any(),
            36 => p & q.assuming(p),
            37 => p.any().select(p.select(a, b), b),
            38 => a.add_with_carry(b, p).1,
            42..=47 => {
                let [c, d] = [step[4], step[4] >> 24].map(|draw| pick(&words, draw));
                let way = (step[5] >> 24) % 10;
                // Z3 can follow a product only if few of its factors' bits vary.
                let is_sparse = for_solver && PRODUCTS.contains(&way);
                let double =
                    doubles([a, b, c, d].map(|word| if is_sparse { word & 0xc1 } else { word }), p, way, step[5] >> 32);
                made.push(double);
                words.push(double.trunc(8));
                conditions.push([double.ult(half), double.slt(half), double.eq(half)][at as usize % 3]);
                made.extend(conditions.last());
                double.extract(8, 8)
            }
            48 | 49 => {
                let extend = |value: Val<'d>, draw: u64| match draw % 3 {
                    0 => value.trunc(at).zext(8),
                    1 => value.trunc(at).sext(8),
                    _ => constant,
                };
                let (a, b) = (extend(a, step[4] >> 16), extend(b, step[4] >> 24));
                let short = (a.trunc(6) * b.trunc(6)).zext(8);
                let results = [a.ult(b), a.slt(b), a.eq(b), a.umin(b), a.smax(b), a.smin(b), short, a.udiv(b)];
                results[(step[5] >> 24) as usize % results.len()]
            }
            _ => {
                let [float, condition] =
                    floats(half, p, step[4], step[5] >> 24, if kind < EASY_KINDS { 20 } else { 29 });
                made.push(float);
                condition
            }
        };
        if value.width() == 1 { &mut conditions } else { &mut words }.push(value);
        made.push(value);
    }
    made
}

const PRODUCTS: std::ops::Range<u64> = 3..6;

/// Arithmetic on double words, whole or a word at a time.
fn doubles<'d>([a, b, c, d]: [Val<'d>; 4], p: Val<'d>, way: u64, draw: u64) -> Val<'d> {
    let (x, y) = (a.concat(b), [c.concat(d), d.zext(16), d.sext(16), a.sized(16, draw >> 16)][draw as usize % 4]);
    let chained = |step: fn(Val<'d>, Val<'d>, Val<'d>) -> (Val<'d>, Val<'d>), carry| {
        let (low, carry) = step(b, y.trunc(8), carry);
        step(a, y.extract(8, 8), carry).0.concat(low)
    };
    match way {
        0 => x + y,
        1 => x - y,
        2 => y - x,
        3 => x * y,
        4 => b.zext(16) * y + x,
        5 => b.sext(16) * y,
        6 => chained(Val::add_with_carry, p.lit(0)),
        7 => chained(Val::sub_with_borrow, p.lit(0)),
        8 => chained(Val::add_with_carry, p),
        _ => chained(Val::sub_with_borrow, p),
    }
}

/// A chain of float operations on `half`, and a condition on it.
fn floats<'d>(half: Val<'d>, p: Val<'d>, steps: u64, draw: u64, kinds: u64) -> [Val<'d>; 2] {
    let constant = half.lit([0x7e00, 0x7c01, 1, 0, 0x8000, 0x3c00][draw as usize % 6]);
    let other = if draw >> 8 & 1 == 0 { half } else { constant };
    let single = |value: Val<'d>| value.convert(Format::F32, Rounding::NearestEven);
    let narrow = |value: Val<'d>| value.flush_denormal().convert(Format::F16, Rounding::NearestEven);
    let step = |value: Val<'d>, kind: u64| match kind % kinds {
        0 => value.convert(Format::F16, Rounding::NearestEven),
        1 | 2 => value.flush_denormal(),
        3 => value.fadd(value),
        4 => value.round_to_integral(Rounding::Up),
        5 => p.select(value, constant),
        6 => value.trunc(8).int_to_float(true, Format::F16),
        7 => value.is_nan().select(constant, value),
        8 => value.fneg(),
        9 => value.fabs(),
        10 | 11 => value.plus_zero(),
        12 => value.saturate(),
        13 => value.fmin(other),
        14 => value.fmax(other),
        15 => value.fmul(constant),
        16 => constant.fma(value, constant),
        17 => value.convert(Format::F32, Rounding::NearestEven).flush_denormal().convert(Format::F16, Rounding::Up),
        20 => value.fneg().fmul(other),
        21 => other.fneg().fma(value.fneg(), half),
        22 => narrow(single(value).fadd(single(other).fneg())),
        23 => narrow(single(value).fmul(single(other))),
        24 => narrow(
            [single(value).fmin(single(other)), single(value).round_to_integral(Rounding::Down)]
                [draw as usize >> 9 & 1],
        ),
        25 => narrow(single(value).fneg()),
        26 => value.trunc(7).zext(8).int_to_float(true, Format::F16),
        27 => single(value).convert(Format::F64, Rounding::Down).convert(Format::F16, Rounding::TowardZero),
        _ => value,
    };
    let float = steps.to_le_bytes()[..4].iter().fold(half, |value, &kind| step(value, kind.into()));
    let conditions = [
        float.feq(float),
        float.flt(half),
        float.is_nan(),
        float.is_signalling_nan(),
        float.float_to_int(true, 16).bit(0),
    ];
    [float, conditions[(draw >> 16) as usize % conditions.len()]]
}

fn copy(from: &Terms, id: Id, to: &Graph, copies: &mut FxHashMap<Id, Id>) -> Id {
    if let Some(&done) = copies.get(&id) {
        return done;
    }
    let term = from.term(id);
    let args: Args = term.args.iter().map(|&arg| copy(from, arg, to, copies)).collect();
    let copied = match term.head {
        Head::Constant(bits) => to.constant(term.width, bits),
        Head::Input(input) => to.input(term.width, input),
        Head::Op(op) => to.apply(op, term.width, &args),
    };
    copies.insert(id, copied);
    copied
}
