//! In a long function, terms are merged only where they are equal in every lane and state.

use crate::*;

fn vector(text: &str) -> String {
    text.split(';').map(|line| format!("{line}, implicit $exec;")).collect()
}

/// Long enough for merging, and with `$vgpr9` and `$sgpr10_sgpr11` set only in lanes that no test hits upon.
fn padded(code: &str) -> String {
    let round = |n| format!("$vgpr8 = V_XOR_B32_e32 {n}, $vgpr8;$vgpr8 = V_ALIGNBIT_B32_e64 $vgpr8, $vgpr8, 3;");
    let rounds: String = (0..400).map(|n| round(1000 + n) + "$vgpr8 = V_ADD_U32_e32 $vgpr7, $vgpr8;").collect();
    let rare = "$vgpr9 = V_LSHRREV_B32_e32 7, $vgpr0;$vgpr9 = V_XOR_B32_e32 $vgpr0, $vgpr9;\
                $vgpr9 = V_ADD_U32_e32 19088743, $vgpr9;$sgpr10_sgpr11 = V_CMP_EQ_U32_e64 $vgpr6, $vgpr9;\
                $vgpr9 = V_CNDMASK_B32_e64 0, 0, 0, 1, $sgpr10_sgpr11";
    let body = (vector(&(rounds + rare)) + code).replace(';', "\n    ");
    format!("---\nname: f\nbody: |\n  bb.0:\n    {body}S_ENDPGM 0, implicit $vgpr8\n...\n")
}

#[test]
fn an_equality_with_a_condition_is_not_used_without_it() {
    let sum = vector("$vgpr5 = V_ADD_U32_e32 $vgpr2, $vgpr3");
    let nearly = sum.clone() + &vector("$vgpr5 = V_ADD_U32_e32 $vgpr9, $vgpr5");
    let narrow = "$sgpr12_sgpr13 = S_MOV_B64 $exec;$exec = S_ANDN2_B64 $exec, $sgpr10_sgpr11, implicit-def $scc;\
                  S_NOP 0, implicit $vgpr5;";
    let widen = "$exec = S_MOV_B64 $sgpr12_sgpr13;";
    let readers = [
        String::new(),
        format!("{widen}S_NOP 0, implicit $vgpr5;"),
        "$sgpr14 = V_READLANE_B32 $vgpr5, 5;S_NOP 0, implicit $sgpr14;".into(),
        widen.to_owned() + &vector("DS_WRITE_B32_gfx9 $vgpr4, $vgpr5, 0, 0"),
    ];
    let is_proved = readers.map(|reader| {
        let [before, after] = [&sum, &nearly].map(|value| padded(&format!("{value}{narrow}{reader}")));
        let folder = Folder::with(&[("a.mir", &before), ("b.mir", &after)]);
        folder.run(&["check", "a.mir", "b.mir", "--mcpu", "gfx900", "--json"]).verdicts() == ["proved"]
    });
    assert_eq!(is_proved, [true, false, false, false]);
}
