use waveproof_mir::{Dump, Instr, MemBase, MemFlags, Module, Operand, Reg, StackRef, SubReg, limits};

const SAMPLE: &str = include_str!("sample.mir");

fn parse(text: &str) -> Module {
    Module::parse(text, "t.mir").unwrap_or_else(|error| panic!("{error}"))
}

fn error(text: &str) -> String {
    Module::parse(text, "t.mir").expect_err("the text is bad").to_string()
}

fn with_body(body: &str) -> String {
    format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n...\n", body.replace('\n', "\n    "))
}

#[test]
fn the_header_and_the_ir_are_read() {
    let module = parse(SAMPLE);
    let [kernel, plain] = &module.functions[..] else { panic!("two functions") };
    let (ir, info) = (kernel.ir.as_ref().unwrap(), kernel.info.as_ref().unwrap());
    assert_eq!(kernel.name, "a kernel");
    assert_eq!(ir.calling_convention.unwrap(), "amdgpu_kernel");
    assert_eq!(ir.attributes["denormal-fp-math-f32"], "preserve-sign,preserve-sign");
    assert!(info.is_entry_function && !info.mode.ieee && info.mode.dx10_clamp);
    assert_eq!((kernel.stack[0].size, kernel.stack[0].alignment), (16, Some(8)));
    assert!(plain.info.is_none() && plain.ir.as_ref().unwrap().calling_convention.is_none());
}

#[test]
fn printing_loses_nothing() {
    let module = parse(SAMPLE);
    let printed = module.to_string();
    let again = parse(&printed);
    assert_eq!(again.to_string(), printed);
    assert!(module.functions.iter().zip(&again.functions).all(|(a, b)| a.same_instructions(b) && a.info == b.info));
    for line in SAMPLE.lines().filter(|line| line.contains(" = ") && line.starts_with("    ") && !line.contains(';')) {
        assert!(printed.contains(line), "{line}");
    }
}

#[test]
fn a_list_of_one_line_stays_below_its_key() {
    let text = "name: f\nconstants:\n  - { id: 0, value: 'i32 1' }\n";
    assert!(parse(text).to_string().contains(text));
}

#[test]
fn a_file_as_editors_save_it_reads_the_same() {
    let clean = parse(SAMPLE).functions.iter().map(ToString::to_string).collect::<String>();
    for saved in [
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', " \t\n"),
        format!("\u{feff}{SAMPLE}"),
        format!("# größer — 注\n{}", SAMPLE.replace("; a comment", "; größer — 注")),
        SAMPLE.replace("name: plain", "name: \"plain\" # quoted"),
        SAMPLE.trim_end().trim_end_matches("...").trim_end().to_owned(),
    ] {
        assert_eq!(parse(&saved).functions.iter().map(ToString::to_string).collect::<String>(), clean, "{saved}");
    }
}

#[test]
fn no_truncation_panics() {
    let results = (0..SAMPLE.len()).map(|length| Module::parse(&SAMPLE[..length], "t.mir"));
    assert!(results.filter(Result::is_err).count() > SAMPLE.len() / 2);
}

#[test]
fn errors_name_line_and_cause() {
    for (text, expected) in [
        (String::new(), "t.mir: the file is empty"),
        ("define void @f() {\n  ret void\n}\n".into(), "t.mir:1: this is LLVM IR, not MIR"),
        (with_body("$vgrp0 = COPY $vgpr1"), "t.mir:5: unknown register '$vgrp0'"),
        (with_body("$vgpr0_vgpr2 = IMPLICIT_DEF"), "t.mir:5: unknown register"),
        (with_body("S_NOP 0\nS_NOP 0, implicit %x"), "t.mir:6: the register %x has no class"),
        (with_body("S_BRANCH %bb.7"), "t.mir:5: block %bb.7 is not defined"),
        (with_body("S_NOP 1 2"), "t.mir:5: expected ',' or the end of the line, found '2'"),
        (with_body("S_NOP 18446744073709551616"), "t.mir:5: expected a decimal integer"),
        ("---\nname: f\nalignment: 16 }\n  - { id: 1\n...\n".into(), "bad YAML"),
        ("name: f\nalignment:4\n".into(), "t.mir:2: expected a key"),
        ("name: f\nframeInfo: { 'a b': 1 }\n".into(), "t.mir:2: expected a name as the key, found 'a b'"),
        (with_body("S_NOP\u{a0}0"), "the line has no-break spaces"),
        (with_body("\u{1b}[32mS_NOP 0"), "colour codes"),
        (with_body("S_NOP 0 :: (load (<1 x s32>))"), "t.mir:5: expected a type of a fixed size"),
        (with_body("S_NOP 0 :: (load (s32), align 3)"), "t.mir:5: expected a power of two"),
        (with_body("S_NOP 0 :: (load (s32) into %ir.p)"), "t.mir:5: expected 'from'"),
        (
            with_body("S_NOP 0 :: (volatile volatile load (s32))"),
            "t.mir:5: expected each flag of a memory operand once",
        ),
        (with_body("S_NOP 0, implicit killed killed $vgpr0"), "t.mir:5: expected each flag of a register once"),
        (with_body("S_NOP 0\nS_BRANCH %bb.0.other"), "t.mir:6: the name of %bb.0 is not 'other'"),
        ("name: f\nlegalized: 7\n".into(), "t.mir:2: in 'legalized': expected true or false"),
        ("name: f\nalignment: 12\n".into(), "t.mir:2: in 'alignment': expected a power of two"),
        ("name: f\nframeInfo: { stackSize: 010 }\n".into(), "t.mir:2: in 'frameInfo': expected a number"),
        ("name: f\nframeInfo: { hasCalls: true, hasCalls: false }\n".into(), "'hasCalls' is given twice"),
        ("name: f\nmachineFunctionInfo: { occupancy: -1 }\n".into(), "expected a number"),
        ("name: f\ncallSites: [ { bb: 0 } ]\n".into(), "t.mir:2: in 'callSites': expected the key 'offset'"),
        ("name: f\nstack: [ { id: 0 }, { id: 0 } ]\n".into(), "%stack.0 is defined twice"),
        ("name: f\nregisters: [ { id: 0, class: a }, { id: 0, class: a } ]\n".into(), "an id is given twice"),
        (
            "name: f\nmachineFunctionInfo: { argumentInfo: { dispatchPtr: { reg: $sgpr4 } } }\n".into(),
            "expected a register of the class of dispatchPtr",
        ),
        (with_body("S_NOP 0\nliveins: $vgpr0"), "t.mir:6: expected an instruction; the lists of a block come"),
        (with_body("%0:_(wide) = G_IMPLICIT_DEF"), "t.mir:5: expected a type, found 'wide'"),
        (with_body("BUNDLE {"), "t.mir:5: a bundle is not closed"),
        (with_body("S_NOP 0 :: (load (<vscale x 2 x s32>))"), "t.mir:5: expected a type of a fixed size"),
        (with_body("S_NOP 0").repeat(2), "t.mir:8: function 'f' is defined twice"),
        ("name: f\nbody: |\n  bb.0:\n    $vgpr0 = V_MOV_B32_e32 0, impl".into(), "may be truncated"),
        ("name: f\nstack:\n  - { id: 0, size: four }\n".into(), "t.mir:2: in 'stack': expected a number"),
    ] {
        assert!(error(&text).contains(expected), "{}", error(&text));
    }
}

#[test]
fn limits_are_enforced() {
    let nested = format!("name: f\nstack: {}{}\n", "[".repeat(100), "]".repeat(100));
    let long = with_body(&"S_NOP 0\n".repeat(limits::FUNCTION_LINES));
    let wide = with_body(&format!("S_NOP 0{}", ", 0".repeat(limits::OPERANDS)));
    for text in [nested, long, wide, with_body("%99999999999:vgpr_32 = IMPLICIT_DEF")] {
        assert!(error(&text).contains("the limit of"), "{}", error(&text));
    }
}

#[test]
fn names_of_registers_go_both_ways() {
    for name in ["$sgpr4_sgpr5", "$vgpr3_hi16", "$agpr0", "$vcc_hi", "$exec", "$sgpr_null64", "$m0", "$sp_reg", "%7"] {
        assert_eq!(name.parse::<Reg>().unwrap().to_string(), name);
    }
    for name in ["lo16", "sub3", "sub1_hi16", "sub2_sub3"] {
        assert_eq!(name.parse::<SubReg>().unwrap().to_string(), name);
    }
    assert_eq!("sub1_lo16_sub1_hi16_sub2_lo16_sub2_hi16".parse::<SubReg>(), "sub1_sub2".parse());
}

#[test]
fn memory_operands_are_understood() {
    let instr: Instr = "X :: (volatile store (<2 x s32>) into %stack.1 + 8, align 4, addrspace 5)".parse().unwrap();
    let mem = &instr.mem[0];
    assert_eq!(mem.flags, MemFlags::STORE | MemFlags::VOLATILE);
    assert_eq!((mem.bytes, mem.offset, mem.address_space), (Some(8), 8, Some(5)));
    assert_eq!(mem.base, MemBase::Stack(StackRef { fixed: false, id: 1 }));
}

#[test]
fn large_immediates_wrap() {
    assert_eq!("S_NOP 18446744073709551615".parse::<Instr>().unwrap().operands, [Operand::Imm(-1)]);
}

#[test]
fn an_opcodes_own_vcc_is_printed_whole() {
    let reprint = |line: &str| line.parse::<Instr>().unwrap().to_string();
    assert_eq!(reprint("S_CBRANCH_VCCZ %bb.1, implicit $vcc_lo"), "S_CBRANCH_VCCZ %bb.1, implicit $vcc");
    assert_eq!(reprint("S_NOP 0, implicit $vcc_lo"), "S_NOP 0, implicit $vcc_lo");
}

#[test]
fn only_renumbering_and_liveness_leave_a_function_unchanged() {
    let function = |body: &str| parse(&with_body(body)).functions.remove(0);
    let original = function("%0:sreg_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 2\nS_NOP 0, implicit %0");
    let is_same = |body| original.same_instructions(&function(body));
    assert!(is_same("%5:sreg_32 = S_MOV_B32 1\ndead %x:sreg_32 = S_MOV_B32 2\nS_NOP 0, implicit killed %5"));
    assert!(!is_same("%0:sreg_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 2\nS_NOP 0, implicit %1"));
    assert!(!is_same("%0:sreg_32 = S_MOV_B32 1\n%0:sreg_32 = S_MOV_B32 2\nS_NOP 0, implicit %0"));
    assert!(!is_same("%0:sreg_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 2\nS_NOP 0, implicit undef %0"));
    assert!(!is_same("%0:vgpr_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 2\nS_NOP 0, implicit %0"));
}

#[test]
fn implicit_operands_come_last() {
    let instr: Instr = "X $vgpr0, implicit $vcc, 0".parse().unwrap();
    assert_eq!(instr.to_string(), "X $vgpr0, 0, implicit $vcc");
}

#[test]
fn the_numbers_of_the_input_are_restored() {
    let function = |body: &str| parse(&with_body(body)).functions.remove(0);
    let input = function("%7:sreg_32 = S_MOV_B32 1\n%0:sreg_32 = COPY %7");
    let mut output = function("%0:sreg_32 = S_MOV_B32 1\n%2:vgpr_32 = COPY %0\n%1:sreg_32 = COPY %2");
    output.restore_numbers(&input);
    let expected = function("%7:sreg_32 = S_MOV_B32 1\n%8:vgpr_32 = COPY %7\n%0:sreg_32 = COPY %8");
    assert_eq!(output.to_string(), expected.to_string());
}

#[test]
fn inline_assembly_reads_the_same_by_name_and_by_number() {
    let operands = |line: &str| line.parse::<Instr>().unwrap().operands;
    let numbered = operands(
        r#"INLINEASM &"a [b]", 9, 11, def %0, 2147483657, %1(tied-def 3), 13, 7, 12, implicit-def $vgpr7, !3, implicit $exec"#,
    );
    for named in [
        r#"INLINEASM &"a [b]", sideeffect mayload attdialect, regdef-ec:VGPR_32, def %0, reguse tiedto:$0, %1(tied-def 3), imm, 7, clobber, implicit-def $vgpr7, !3, implicit $exec"#,
        r#"INLINEASM &"a [b]" [sideeffect] [mayload] [attdialect], $0:[regdef-ec:VGPR_32], def %0, $1:[reguse tiedto:$0], %1(tied-def 3), $2:[imm], 7, $3:[clobber], implicit-def $vgpr7, !3, implicit $exec"#,
    ] {
        assert_eq!(operands(named), numbered);
    }
}

#[test]
fn what_a_newer_release_adds_is_kept_and_named() {
    let header = |keys: &str| format!("name: f\n{keys}\n");
    for (text, expected) in [
        (with_body("$vgpr0 = lr-split COPY $vgpr1"), None),
        (with_body("$vgpr0 = nsw later COPY $vgpr1"), Some("unknown instruction flag 'later' on COPY")),
        (header("later: false"), None),
        (header("later: true"), Some("unknown key 'later' in the function")),
        (header("frameInfo: { later: 4 }"), Some("unknown key 'later' in frameInfo")),
        (
            header("machineFunctionInfo: { mode: { later: false } }"),
            Some("unknown key 'mode.later' in machineFunctionInfo"),
        ),
    ] {
        let printed = parse(&text).to_string();
        assert_eq!(parse(&printed).functions[0].first_unknown().as_deref(), expected, "{printed}");
    }
    assert!(error(&with_body("$vgpr0 = copy $vgpr1")).contains("expected an opcode, found 'copy"));
}

const DUMP: &str = "\
*** IR Dump After Early CSE (early-cse) on a: b ***
define void @\"a: b\"() {
*** IR Dump After SIFoldOperandsPass on a: b omitted because no change ***
# *** IR Dump After Live Interval Analysis (liveintervals) ***:
# Machine code for function a: b: NoPHIs, TracksLiveness
Frame Objects:
  fi#-2: size=4, align=4, fixed, at location [SP+8]
  fi#-1: dead
  fi#0: id=1 size=8, align=4, at location [SP]
Function Live Ins: $vgpr0 in %0, $sgpr4

0B\tbb.0 (%ir-block.0):
\t  successors: %bb.1(0x80000000); %bb.1(100.00%)
\t  liveins: $vgpr0
16B\t  %0:vgpr_32 = V_MAC_F32_e32 1, $vgpr0, killed %0:vgpr_32(tied-def 0), implicit $exec
32B\t  BUNDLE debug-location !3; a.c:1:2 {
\t    S_NOP 0, debug-location !3; a.c:1:2
\t  }

48B\tbb.1:
\t; predecessors: %bb.0

64B\t  SI_TCRETURN %fixed-stack.0, <regmask $sgpr30 and 9 more...>

# End machine code for function a: b.
";

#[test]
fn a_dump_becomes_a_function() {
    let dumps: Vec<_> = Dump::all(DUMP).collect();
    let heads: Vec<_> = dumps.iter().map(|dump| (dump.pass, dump.function, dump.is_new_pass_manager)).collect();
    assert_eq!(heads, [("SIFoldOperandsPass", "a: b", true), ("liveintervals", "a: b", false)]);
    let function = Dump::parse("f", dumps[1].text.unwrap()).unwrap();
    let objects: Vec<_> = function.stack.iter().map(|it| (it.id.to_string(), it.offset, it.sgpr_spill)).collect();
    assert_eq!(objects, [("%stack.0".to_owned(), 0, true), ("%fixed-stack.0".to_owned(), 8, false)]);
    assert_eq!(function.liveins.len(), 2);
    let instrs: Vec<_> = function.instrs().collect();
    assert_eq!(instrs[0].to_string(), "%0 = V_MAC_F32_e32 1, $vgpr0, killed %0, implicit $exec");
    assert_eq!(instrs.iter().map(|instr| instr.in_bundle).collect::<Vec<_>>(), [false, false, true, false]);
    assert!(matches!(instrs[3].operands[1], Operand::RegMask(_)));
}

#[test]
fn a_dump_may_name_a_label() {
    let dump = DUMP.replace("S_NOP 0,", "DBG_LABEL \"again\",");
    let function = Dump::parse("f", Dump::all(&dump).nth(1).unwrap().text.unwrap()).unwrap();
    assert_eq!(function.instrs().nth(2).unwrap().operands, [Operand::Other("\"again\"".into())]);
}

#[test]
fn a_dump_is_not_taken_for_mir() {
    let dump = &DUMP[DUMP.find("# ***").unwrap()..];
    assert!(error(dump).contains("-stop-before=PASS"), "{}", error(dump));
    assert!((0..dump.len() - 30).all(|length| Dump::all(&dump[..length]).next().is_none()));
}
