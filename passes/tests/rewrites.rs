//! What each pass writes. That it is right is for the prover to say, in the harness's tests.

use waveproof_isa::target::Target;
use waveproof_mir::Module;
use waveproof_passes::Builtin;

/// The instructions after `pass`, without their implicit operands. `%stack.1` will be at offset 96.
fn rewritten(pass: &str, cpu: &str, seed: u64, body: &[&str]) -> Vec<String> {
    let stack = "stack:\n  - { id: 0, size: 96, alignment: 16 }\n  - { id: 1, size: 8, alignment: 4 }";
    let text = format!("---\nname: f\n{stack}\nbody: |\n  bb.0:\n    {}\n...\n", body.join("\n    "));
    let mut function = Module::parse(&text, "test").unwrap().functions.remove(0);
    let target = Target::new("amdgcn-amd-amdhsa", Some(cpu), "").unwrap();
    pass.parse::<Builtin>().unwrap().run(&mut function, &target, seed);
    let explicit = |text: String| text.split(", implicit").next().unwrap().to_owned();
    function.instrs().map(|instr| explicit(instr.to_string())).collect()
}

#[test]
fn shrink_commutes_and_folds() {
    let body = ["$sgpr0 = S_MOV_B32 1000", "$vgpr1 = V_SUB_U32_e64 $vgpr0, $sgpr0, 0, implicit $exec"];
    let expected = ["$sgpr0 = S_MOVK_I32 1000", "$vgpr1 = V_SUBREV_U32_e32 1000, $vgpr0"];
    assert_eq!(rewritten("shrink", "gfx900", 0, &body), expected);
}

#[test]
fn shrink_makes_a_bitset_only_where_scc_is_dead() {
    let or = "$sgpr0 = S_OR_B32 4096, $sgpr0, implicit-def $scc";
    assert_eq!(rewritten("shrink", "gfx900", 0, &[or, "S_ENDPGM 0"])[0], "$sgpr0 = S_BITSET1_B32 12, $sgpr0");
    assert!(rewritten("shrink", "gfx900", 0, &[or, "S_ENDPGM 0, implicit $scc"])[0].contains("S_OR_B32"));
}

#[test]
fn shrink_makes_a_swap_only_under_one_exec() {
    let mut body = ["$vgpr2 = COPY $vgpr0", "$vgpr0 = COPY $vgpr1", "$sgpr0 = COPY $sgpr1", "$vgpr1 = COPY $vgpr2"];
    assert_eq!(rewritten("shrink", "gfx900", 0, &body)[1], "$vgpr0, $vgpr1 = V_SWAP_B32 $vgpr1, $vgpr0");
    body[2] = "$exec = S_MOV_B64 1";
    assert_eq!(rewritten("shrink", "gfx900", 0, &body), body);
}

#[test]
fn a_disjoint_or_becomes_an_add() {
    let body = ["$sgpr7 = disjoint S_OR_B32 68, %stack.1, implicit-def $scc", "S_ENDPGM 0"];
    let expected = ["$sgpr4 = S_LSHR_B32 $sgpr32, 6", "$sgpr7 = S_ADD_I32 $sgpr4, 164", "S_ENDPGM 0"];
    assert_eq!(rewritten("fold-frame-or", "gfx900", 0, &body), expected);
    let faulty = rewritten("fold-frame-or+unaligned-base", "gfx1100", 0, &body);
    assert_eq!(faulty[0], "$sgpr7 = disjoint S_OR_B32 164, $sgpr32");
}

#[test]
fn only_a_write_of_the_unread_half_crosses_a_packed_operation() {
    let crosses = |write: &str| {
        let add = "$vgpr4_vgpr5 = V_PK_ADD_F32 8, $vgpr0_vgpr1, 0, $vgpr2_vgpr3, 0, 0, 0, 0, 0, implicit $mode, implicit $exec";
        (0..20).any(|seed| rewritten("schedule", "gfx942", seed, &[write, add])[1] == write)
    };
    assert!(crosses("$vgpr3 = COPY $vgpr9") && !crosses("$vgpr2 = COPY $vgpr9") && !crosses("$vgpr1 = COPY $vgpr9"));
}

#[test]
fn remat_passes_undef_on_and_rolls_back_exactly() {
    let body = ["undef %0.sub1:sreg_64 = S_MOV_B32 5", "%0.sub0:sreg_64 = COPY $sgpr0", "S_ENDPGM 0, implicit %0"];
    let results: std::collections::BTreeSet<_> =
        (0..40).map(|seed| rewritten("remat", "gfx900", seed, &body)).collect();
    let rolled_back = ["undef %0.sub1 = S_MOV_B32 5", "%0.sub0 = COPY $sgpr0", "S_ENDPGM 0"];
    let moved = ["undef %0.sub0 = COPY $sgpr0", "%0.sub1 = S_MOV_B32 5", "S_ENDPGM 0"];
    assert_eq!(Vec::from_iter(results), [moved, rolled_back]);
}

#[test]
fn a_scalar_copy_crosses_an_exec_write_and_a_vector_copy_does_not() {
    let [write, vector, scalar] = ["$exec = S_MOV_B64 1", "$vgpr0 = COPY $vgpr1", "$sgpr0 = COPY $sgpr1"];
    assert_eq!(rewritten("exec-uses", "gfx900", 0, &[write, vector, scalar]), [scalar, write, vector]);
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    assert!("shrunk".parse::<Builtin>().unwrap_err().to_string().contains("fold-frame-or"));
    assert!("remat+".parse::<Builtin>().unwrap_err().to_string().contains("other-exec"));
}
