//! Putting values together and taking them apart, selects and reductions.

use smallvec::smallvec;

use super::row::Width::{Any, F, T};
use super::row::{Call, Each, Row, Step, Width, each, fit, whole};
use super::{Element, Int, Liberty, Type, Value, When, float, integer};

type Results<'d> = Option<Vec<Value<'d>>>;

fn elements<'d>(values: &[Value<'d>]) -> Vec<Element<'d>> {
    values.iter().flat_map(Value::elements).cloned().collect()
}

fn only<'d>(x: &Call<'_, '_, 'd>, elements: impl IntoIterator<Item = Element<'d>>) -> Results<'d> {
    Some(vec![Value::new(*x.results.first()?, elements)?])
}

/// The results have the bits of the operands, in order.
fn regroup<'d>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let (parts, mut end) = (elements(x.operands), 0);
    let results = x.results.iter().map(|&ty| {
        end += ty.bits();
        Value::from_parts(ty, &parts, end - ty.bits())
    });
    results.collect::<Option<_>>().filter(|_| end == x.operands.iter().map(|value| value.ty.bits()).sum::<u32>())
}

fn build_truncating<'d>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let width = x.results.first()?.width;
    only(x, elements(x.operands).iter().map(|wide| Element::new(wide.bits.extract(0, width), wide.poison)))
}

/// The immediate in bits. It counts elements if `BY_ELEMENT`.
fn offset<const BY_ELEMENT: bool>(x: &Call) -> Option<u32> {
    let unit = if BY_ELEMENT { x.operands.first()?.ty.width } else { 1 };
    u32::from(u16::try_from(x.immediate(0)?).ok()?).checked_mul(unit)
}

fn extract<'d, const BY_ELEMENT: bool>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    Some(vec![Value::from_parts(*x.results.first()?, &elements(x.operands), offset::<BY_ELEMENT>(x)?)?])
}

fn insert<'d, const BY_ELEMENT: bool>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let ([into, part], low) = (<&[Value; 2]>::try_from(x.operands).ok()?, offset::<BY_ELEMENT>(x)?);
    let top = Some(low + part.ty.bits()).filter(|top| *top <= into.ty.bits())?;
    let kept = |from: u32, to: u32| {
        (0..).step_by(into.ty.width as usize).zip(into.elements()).filter_map(move |(start, element): (u32, _)| {
            let (from, to) = (from.max(start), to.min(start + into.ty.width));
            (from < to).then(|| Element::new(element.bits.extract(from - start, to - from), element.poison))
        })
    };
    let parts: Vec<_> = kept(0, low).chain(part.elements.iter().cloned()).chain(kept(top, into.ty.bits())).collect();
    Some(vec![Value::from_parts(into.ty, &parts, 0)?])
}

/// An index with room for any element's number, and where it makes the result poison.
fn index<'d>(index: &Value<'d>, vector: &Value<'d>) -> (Int<'d>, When<'d>) {
    let bits = &index.elements[0].bits;
    (bits.resize(false, bits.width().max(32)), index.poison().or_if(!bits.is_below(vector.ty.count)))
}

fn extract_element<'d>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let [vector, position] = x.operands else { return None };
    let (position, poison) = index(position, vector);
    let pick = |rest, (number, element)| Element::select(position.is(number), element, &rest);
    only(x, [(1..).zip(&vector.elements[1..]).fold(vector.elements[0].clone(), pick).poisoned(poison)])
}

fn insert_element<'d>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let [vector, new, position] = x.operands else { return None };
    let (position, poison) = index(position, vector);
    let new = new.elements.first().filter(|_| new.ty.bits() == vector.ty.width)?;
    let place = |(number, old)| Element::select(position.is(number), new, old).poisoned(poison);
    only(x, (0..).zip(vector.elements()).map(place))
}

fn shuffle<'d>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let (sources, width, mask) = (elements(x.operands), x.results.first()?.width, x.argument("shufflemask")?);
    let pick = |index: &str| match index.trim() {
        "undef" | "poison" | "-1" => Some(Element::new(x.undefined_bits(width), When(x.liberty(Liberty::Poison)))),
        index => sources.get(index.parse::<usize>().ok()?).cloned(),
    };
    let picked: Vec<_> = mask.split(',').map(pick).collect::<Option<_>>()?;
    only(x, picked)
}

/// Only the operand that is picked can make the result poison.
fn select<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let picked = Element::select(x.a().bit(0), &x.args[1], &x.args[2]).poisoned(x.args[0].poison);
    x.poison = picked.poison;
    if matches!(x.width(), 16 | 32 | 64) { float::picked(x, picked.bits.low()) } else { picked.bits }
}

/// From the first element to the last, after a start value if there is one.
fn reduce<'d>(x: &mut Call<'_, '_, 'd>, width: Width, operation: Each) -> Results<'d> {
    let types: Vec<Type> = x.results.iter().copied().chain(x.operands.iter().map(Value::ty)).collect();
    let mut rest = elements(x.operands).into_iter();
    let first = rest.next().filter(|_| x.results.len() == 1 && fit(&vec![width; types.len()], &types))?;
    let result = rest.try_fold(first, |so_far, next| x.step(operation, smallvec![so_far, next])?.pop())?;
    only(x, [result])
}

pub(super) fn rows() -> Vec<Row> {
    vec![
        whole("G_BITCAST", regroup),
        whole("G_MERGE_VALUES", regroup),
        whole("G_UNMERGE_VALUES", regroup),
        whole("G_BUILD_VECTOR", regroup),
        whole("G_CONCAT_VECTORS", regroup),
        whole("G_BUILD_VECTOR_TRUNC", build_truncating),
        whole("G_EXTRACT", extract::<false>),
        whole("G_INSERT", insert::<false>),
        whole("G_EXTRACT_SUBVECTOR", extract::<true>),
        whole("G_INSERT_SUBVECTOR", insert::<true>),
        whole("G_EXTRACT_VECTOR_ELT", extract_element),
        whole("G_INSERT_VECTOR_ELT", insert_element),
        whole("G_SHUFFLE_VECTOR", shuffle),
        each("G_SELECT", &[T, Any, T, T], select),
        whole("G_VECREDUCE_ADD", |x| reduce(x, T, integer::sum::<false>)),
        whole("G_VECREDUCE_MUL", |x| reduce(x, T, integer::multiply)),
        whole("G_VECREDUCE_AND", |x| reduce(x, T, |x| x.a() & x.b())),
        whole("G_VECREDUCE_OR", |x| reduce(x, T, |x| x.a() | x.b())),
        whole("G_VECREDUCE_XOR", |x| reduce(x, T, |x| x.a() ^ x.b())),
        whole("G_VECREDUCE_UMIN", |x| reduce(x, T, integer::extremum::<false, false>)),
        whole("G_VECREDUCE_UMAX", |x| reduce(x, T, integer::extremum::<false, true>)),
        whole("G_VECREDUCE_SMIN", |x| reduce(x, T, integer::extremum::<true, false>)),
        whole("G_VECREDUCE_SMAX", |x| reduce(x, T, integer::extremum::<true, true>)),
        whole("G_VECREDUCE_SEQ_FADD", |x| reduce(x, F, float::sum::<false>)),
        whole("G_VECREDUCE_SEQ_FMUL", |x| reduce(x, F, float::multiply)),
        whole("G_VECREDUCE_FADD", |x| reduce(x, F, |x| float::in_any_order(x, float::sum::<false>))),
        whole("G_VECREDUCE_FMUL", |x| reduce(x, F, |x| float::in_any_order(x, float::multiply))),
        whole("G_VECREDUCE_FMIN", |x| reduce(x, F, float::minnum::<false>)),
        whole("G_VECREDUCE_FMAX", |x| reduce(x, F, float::minnum::<true>)),
        whole("G_VECREDUCE_FMINIMUM", |x| reduce(x, F, float::minimum::<false>)),
        whole("G_VECREDUCE_FMAXIMUM", |x| reduce(x, F, float::minimum::<true>)),
    ]
}
