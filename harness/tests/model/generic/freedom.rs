//! What the IR leaves open is not certain in the interpreter, so that no refutation rests on it.

use waveproof_isa::concrete::Concrete;
use waveproof_isa::generic::{Liberty, Value};

use super::cases::{Case, USUAL_MODE, state};
use super::{bits, holds};

/// Runs `lines` in turn. The first operand of each but the first is the result before it.
fn chain<'d>(domain: &'d Concrete, lines: &[&str], mode: u64, liberties: &[Liberty]) -> Value<'d> {
    let mut value = Case::new(lines[0], "-").run(domain, mode, liberties, |dword| dword).results.remove(0);
    for case in lines[1..].iter().map(|line| Case::new(line, "-")) {
        let third = Case::new("i32 = G_SELECT i1, i32, i32", "-").run(domain, mode, &[], |dword| dword).results;
        let operands: Vec<_> = [value].into_iter().chain(third).take(case.operands.len()).collect();
        value = case.apply(domain, &operands, mode, liberties).unwrap().results.remove(0);
    }
    value
}

#[test]
fn each_liberty_frees_a_result_that_is_certain_without_it() {
    const MULTIPLY: &str = "float = G_FMUL float, float";
    let product = "float = contract G_FMUL float, float";
    let (one, more, sum) = (0x3f80_0000, 0x3f80_0002, 0xbf80_0004);
    let cases: [(Liberty, &[&str], u64, &[u128]); 7] = [
        (Liberty::Uncanonical, &[MULTIPLY], 0, &[1, one]),
        (Liberty::Uncanonical, &["float = G_FMINNUM float, float"], USUAL_MODE, &[0, 0x8000_0000]),
        (Liberty::Uncanonical, &["float = G_FMINNUM float, float"], USUAL_MODE, &[0x7f80_0001, one]),
        (Liberty::Fuse(0), &[product, "float = contract G_FADD float, float"], USUAL_MODE, &[more, more, sum]),
        (Liberty::Reassociate, &["float = reassoc G_FADD float, float"], USUAL_MODE, &[one, one]),
        (Liberty::Freeze, &["i32 = G_SHL i32, i32", "i32 = G_FREEZE i32"], USUAL_MODE, &[1, 32]),
        (Liberty::Uncanonical, &["i32 = G_LROUND float"], USUAL_MODE, &[0x7f00_0000]),
    ];
    for (liberty, lines, mode, operands) in cases {
        let state = state(operands);
        let domain = Concrete::new(&state, 64);
        let [without, with] = [&[][..], &[liberty]].map(|liberties| chain(&domain, lines, mode, liberties));
        assert!(!holds(&domain, with.poison()), "{lines:?}");
        assert_eq!(bits(&domain, &without).1, 0xffff_ffff, "{lines:?}");
        assert_ne!(bits(&domain, &with).1, 0xffff_ffff, "{lines:?}");
    }
}

#[test]
fn poison_passes_a_select_only_where_it_is_picked() {
    for condition in [0, 1] {
        let state = state(&[condition, 99]);
        let domain = Concrete::new(&state, 64);
        let [test, poison, plain] = ["i1 = G_TRUNC i32", "i32 = G_SHL i32, i32", "i32 = G_ADD i32, i32"]
            .map(|line| chain(&domain, &[line], USUAL_MODE, &[]));
        let select = Case::new("i32 = G_SELECT i1, i32, i32", "-");
        let picked = select.apply(&domain, &[test, poison.clone(), plain.clone()], USUAL_MODE, &[]).unwrap();
        assert_eq!(holds(&domain, picked.results[0].poison()), condition == 1);
        let divided = Case::new("i32 = G_UDIV i32, i32", "-").apply(&domain, &[plain, poison], USUAL_MODE, &[]);
        assert!(holds(&domain, divided.unwrap().undefined));
    }
}
