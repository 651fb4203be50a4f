use waveproof_mir::Module;

use super::*;

fn strengthened(recipe: usize, body: &str) -> Vec<String> {
    let text = format!("name: f\nstack: [{{ id: 0, size: 4 }}]\nbody: |\n  {}\n", body.replace('\n', "\n  "));
    let function = &Module::parse(&text, "test").unwrap().functions[0];
    let target = Target::new("amdgcn", Some("gfx900"), "").unwrap();
    let body = RECIPES[recipe].apply(function, &target).display_body().to_string();
    body.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

#[test]
fn virtual_inputs_are_defined_and_results_used() {
    let body = "bb.0:\n%0:sreg_32 = IMPLICIT_DEF\ndead %1:sreg_32 = S_ADD_U32 %0, undef %2:sreg_32, implicit-def $scc";
    let expected = [
        "bb.0:",
        "S_NOP 0, implicit-def %2:sreg_32",
        "S_NOP 0, implicit-def %0:sreg_32",
        "%1:sreg_32 = S_ADD_U32 %0, %2, implicit-def $scc",
        "%3:sreg_32 = S_CSELECT_B32 1, 0, implicit $scc",
        "S_NOP 0, implicit %1, implicit %3",
        "S_ENDPGM 0",
    ];
    assert_eq!(strengthened(0, body), expected);
    assert_eq!(strengthened(1, body)[4], "S_NOP 0, implicit %1");
}

#[test]
fn a_physical_result_is_used_before_it_is_overwritten() {
    let body = "bb.0:\n$sgpr0 = S_MOV_B32 undef $sgpr1\n$sgpr0 = S_MOV_B32 2\nS_ENDPGM 0, implicit $sgpr0";
    let expected = ["bb.0:", "liveins: $sgpr1", "$sgpr0 = S_MOV_B32 $sgpr1", "S_NOP 0, implicit $sgpr0"];
    assert_eq!(strengthened(0, body)[..4], expected);
}

#[test]
fn both_ways_of_a_branch_are_told_apart() {
    let lines = strengthened(0, "bb.0:\nS_CBRANCH_SCC1 %bb.2, implicit undef $scc\nbb.1:\nbb.2:");
    assert_eq!(lines[1..3], ["liveins: $scc", "S_CBRANCH_SCC1 %bb.2, implicit $scc"]);
    assert_eq!(lines[4..6], ["$sgpr29 = S_MOV_B32 1", "S_NOP 0, implicit $sgpr29"]);
    assert_eq!(lines[7], "$sgpr29 = S_MOV_B32 2");
}

#[test]
fn a_lone_save_is_restored() {
    let save = "SI_SPILL_V32_SAVE killed $vgpr0, %stack.0, $sgpr32, 0, implicit $exec :: (store (s32) into %stack.0)";
    let restore = "$vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0, implicit $exec :: (load (s32) from %stack.0)";
    let expected = [save, "S_NOP 0, implicit-def $vgpr0", restore, "S_NOP 0, implicit $vgpr0"];
    assert_eq!(strengthened(0, &format!("bb.0:\n{save}"))[1..5], expected);
}

#[test]
fn numbered_subregister_indices_get_names() {
    let lines = strengthened(0, "bb.0:\n%0:vgpr_32 = COPY $vgpr0\n%1:vreg_64 = REG_SEQUENCE %0, 1, %0, 2");
    assert_eq!(lines[2], "%1:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %0, %subreg.sub1");
}

#[test]
fn a_live_in_that_nothing_reads_is_no_use() {
    let lines = strengthened(0, "bb.0:\n$sgpr0 = S_MOV_B32 1\nbb.1:\nliveins: $sgpr0");
    assert_eq!(lines[2], "S_NOP 0, implicit $sgpr0");
}
