use waveproof_mir::{Instr, Module, Operand};
use waveproof_search::Options;

use super::*;
use crate::finding::Finding;
use waveproof_driver::judge::{Judge, Pass};

fn instrs_mut(function: &mut Function) -> impl Iterator<Item = &mut Instr> {
    function.blocks.iter_mut().flat_map(|block| &mut block.instrs)
}

fn drop_clamp(function: &mut Function, _: &Target, _: u64) {
    let is_add = |instr: &&mut Instr| ["V_ADD_U32_e64", "V_SUB_U32_e64"].contains(&instr.opcode.as_str());
    instrs_mut(function).filter(is_add).for_each(|add| add.operands[3] = Operand::Imm(0));
}

fn swap_shift(function: &mut Function, _: &Target, _: u64) {
    instrs_mut(function).filter(|instr| instr.opcode == "S_LSHL_B32").for_each(|shift| shift.operands.swap(1, 2));
}

fn reduced(pass: impl Pass + 'static, body: &str) -> Finding {
    let target = Target::new("amdgcn", Some("gfx900"), "").unwrap();
    let module =
        Module::parse(&format!("---\nname: f\ntracksRegLiveness: true\nbody: |{body}\n...\n"), "test").unwrap();
    let trial = Trial::new("test", Judge::in_process(pass, &target), Options::default());
    trial.reduce(&module, None).unwrap().expect("the pass is wrong")
}

fn code(finding: &Finding) -> Vec<&str> {
    finding.before.lines().filter_map(|line| line.strip_prefix("    ")).collect()
}

const IN_A_BRANCH: &str = "
  bb.0:
    liveins: $vgpr0, $vgpr1_vgpr2, $sgpr4
    %0:vgpr_32 = COPY $vgpr0
    %1:vreg_64 = COPY $vgpr1_vgpr2
    %2:sreg_32 = COPY $sgpr4
    %3:vgpr_32 = V_XOR_B32_e64 %0, %1.sub0, implicit $exec
    S_CMP_EQ_U32 %2, 7, implicit-def $scc
    S_CBRANCH_SCC1 %bb.2, implicit $scc
  bb.1:
    %4:vgpr_32 = V_ADD_U32_e64 %3, %1.sub1, 1, implicit $exec
  bb.2:
    %5:vgpr_32 = PHI %0, %bb.0, %4, %bb.1
    %6:vgpr_32 = V_NOT_B32_e32 %5, implicit $exec
    S_ENDPGM 0, implicit %3, implicit %6";

#[test]
fn blocks_go_and_defs_become_inputs() {
    let finding = reduced(drop_clamp, IN_A_BRANCH);
    let code = code(&finding);
    assert_eq!(finding.record.instructions, 4, "{code:#?}");
    assert_eq!(code[3..], ["%2:vgpr_32 = V_ADD_U32_e64 %1, %0, 1, implicit $exec", "S_ENDPGM 0, implicit %2"]);
    assert!(code[1..3].iter().all(|line| line.contains(":vgpr_32 = COPY $vgpr")), "{code:#?}");
    assert!(!finding.before.contains("bb.1"));
}

#[test]
fn physical_inputs_become_live_in_and_flags_go() {
    let finding = reduced(
        swap_shift,
        "
  bb.0:
    liveins: $sgpr4, $sgpr5, $sgpr9
    $sgpr6 = S_MUL_I32 $sgpr4, $sgpr5
    $sgpr7 = nuw S_LSHL_B32 killed $sgpr6, 13, implicit-def dead $scc
    $sgpr8 = S_XOR_B32 $sgpr7, $sgpr9, implicit-def $scc
    S_ENDPGM 0, implicit $sgpr8, implicit $sgpr5",
    );
    let expected =
        ["liveins: $sgpr4", "$sgpr7 = S_LSHL_B32 $sgpr4, 0, implicit-def dead $scc", "S_ENDPGM 0, implicit $sgpr7"];
    assert_eq!(code(&finding), expected);
}

#[test]
fn a_cause_ignores_registers_constants_and_sibling_opcodes() {
    let sibling = "
  bb.0:
    liveins: $vgpr3
    $vgpr1 = V_SUB_U32_e64 17, $vgpr3, 1, implicit $exec
    S_ENDPGM 0, implicit $vgpr1";
    let (first, second) = (reduced(drop_clamp, IN_A_BRANCH).record, reduced(drop_clamp, sibling).record);
    assert_eq!((&first.id, &first.cause), (&second.id, &second.cause));
    assert!(first.cause.contains("clamp"), "{}", first.cause);
}

#[test]
fn a_crash_keeps_its_message_and_no_part_becomes_undefined() {
    let pass = |function: &mut Function, _: &Target, _| {
        assert!(function.instrs().all(|instr| instr.opcode != "S_NOT_B64"), "first");
        assert!(function.instrs().all(|instr| instr.opcode != "S_MOV_B32"), "second");
    };
    let finding = reduced(
        pass,
        "
  bb.0:
    undef %0.sub0:sreg_64 = S_MOV_B32 1
    %0.sub1:sreg_64 = S_MOV_B32 2
    %1:sreg_64 = S_NOT_B64 %0, implicit-def $scc
    S_ENDPGM 0, implicit %1",
    );
    assert_eq!(finding.record.outcome.reason.as_deref(), Some("panic: first"));
    let expected =
        ["liveins: $sgpr4_sgpr5", "%0:sreg_64 = COPY $sgpr4_sgpr5", "%1:sreg_64 = S_NOT_B64 %0, implicit-def $scc"];
    assert_eq!(code(&finding)[..3], expected);
}
