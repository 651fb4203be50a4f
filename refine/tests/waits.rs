//! The check of waits.
//!
//! Each function in `waits/*.mir` is right as written, on the CPU that starts its name. A line that ends in
//! `; Reason: A | B` makes a wrong function for each replacement, which may be `deleted`.

use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module};
use waveproof_refine::waits::{self, Reason};
use waveproof_refine::{Duties, Pair, Setting, Verdict};

fn target(cpu: &str) -> Target {
    Target::new("amdgcn-amd-amdhsa", Some(cpu), "").unwrap()
}

fn parse(text: &str) -> Function {
    Module::parse(text, "test.mir").unwrap().functions.remove(0)
}

/// `needs_input` is for faults that only show beside the right function.
fn rules(file: &str, needs_input: bool) {
    for text in file.split_inclusive("...\n") {
        let right = parse(text);
        let (name, target) = (&right.name, target(right.name.split('_').next().unwrap()));
        assert_eq!(waits::check(&right, &target), Ok(()), "{name}");
        assert_eq!(waits::compare(&right, &right, &target, true), None, "{name}");
        let lines: Vec<&str> = text.lines().collect();
        assert!(text.contains(" ; "), "{name} has no wrong twin");
        for (place, line) in lines.iter().enumerate() {
            let Some((reason, replacements)) = line.split_once(" ; ").and_then(|(_, note)| note.split_once(": "))
            else {
                continue;
            };
            for replacement in replacements.split(" | ") {
                let (mut lines, line) = (lines.clone(), format!("    {}", replacement.replace("deleted", "")));
                lines[place] = &line;
                let wrong = parse(&lines.join("\n"));
                let alone = waits::check(&wrong, &target).err();
                let paired = waits::compare(&right, &wrong, &target, false);
                assert_eq!(
                    paired.as_ref().map(|fault| format!("{:?}", fault.reason)).as_deref(),
                    Some(reason),
                    "{name}: {replacement}"
                );
                assert_eq!(alone, paired.filter(|_| !needs_input), "{name}: {replacement}");
            }
        }
    }
}

#[test]
fn registers() {
    rules(include_str!("waits/registers.mir"), false);
}

#[test]
fn flat() {
    rules(include_str!("waits/flat.mir"), false);
}

#[test]
fn exports() {
    rules(include_str!("waits/exports.mir"), false);
}

#[test]
fn lds() {
    rules(include_str!("waits/lds.mir"), false);
}

#[test]
fn paths() {
    rules(include_str!("waits/paths.mir"), false);
}

#[test]
fn calls() {
    rules(include_str!("waits/calls.mir"), false);
}

#[test]
fn what_the_input_had_completed() {
    rules(include_str!("waits/kept.mir"), true);
}

const LOAD: &str = "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec";
const USE: &str = "$vgpr3 = V_MOV_B32_e32 $vgpr2, implicit $exec";
const SET: &str = "$vgpr2 = V_MOV_B32_e32 0, implicit $exec";
const WRITE: &str = "DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0, implicit $exec";
const WAIT: &str = "S_WAITCNT 0";

fn function(is_entry: bool, lines: &[&str]) -> Function {
    let header = format!("---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: {is_entry}\nbody: |\n  bb.0:");
    parse(&format!("{header}\n    {}\n    S_ENDPGM 0\n...\n", lines.join("\n    ")))
}

fn checked(lines: &[&str]) -> Option<Reason> {
    waits::check(&function(true, lines), &target("gfx900")).err().map(|fault| fault.reason)
}

fn compared(before: &[&str], after: &[&str], must_be_complete: bool) -> Option<Reason> {
    let [before, after] = [before, after].map(|lines| function(true, lines));
    waits::compare(&before, &after, &target("gfx900"), must_be_complete).map(|fault| fault.reason)
}

#[test]
fn a_message_names_the_access_the_use_and_the_counter() {
    let fault = waits::check(&function(true, &[LOAD, USE]), &target("gfx1200")).unwrap_err();
    let message =
        "V_MOV_B32_e32 (line 8) reads $vgpr2 while GLOBAL_LOAD_DWORD (line 7) may be in flight; it needs loadcnt(0)";
    assert_eq!((fault.message.as_str(), fault.line), (message, 8));
}

#[test]
fn only_the_inserting_pass_owes_what_its_input_lacks() {
    assert_eq!(compared(&[LOAD, USE], &[LOAD, USE], false), None);
    assert_eq!(compared(&[LOAD, USE], &[LOAD, USE], true), Some(Reason::Read));
    assert_eq!(compared(&[LOAD, USE], &[LOAD, WAIT, USE], true), None);
}

#[test]
fn an_input_that_passes_by_accident_raises_no_alarm() {
    assert_eq!(compared(&[SET, LOAD], &[LOAD, SET], false), Some(Reason::CannotTell));
    assert_eq!(compared(&[WAIT, SET, LOAD], &[WAIT, LOAD, SET], false), Some(Reason::CannotTell));
    assert_eq!(compared(&[LOAD, "S_WAITCNT_soft 0", USE], &[LOAD, USE, "S_WAITCNT_soft 0"], false), None);
    let reload = "$vgpr2 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 0, 0, implicit $exec, implicit $flat_scr";
    assert_eq!(compared(&[LOAD, WAIT, USE], &[LOAD, WAIT, reload, USE], false), Some(Reason::CannotTell));
    assert_eq!(compared(&[LOAD, WAIT, USE], &[LOAD, USE, WAIT], false), Some(Reason::Read));
}

#[test]
fn an_input_without_the_wait_at_entry_still_binds_its_own_accesses() {
    let [before, after] = [&[LOAD, WAIT, USE][..], &[LOAD, USE]].map(|lines| function(false, lines));
    let target = target("gfx900");
    assert_eq!(waits::check(&before, &target).unwrap_err().reason, Reason::Entry);
    assert_eq!(waits::compare(&before, &before, &target, false), None);
    assert_eq!(waits::compare(&before, &after, &target, false).unwrap().reason, Reason::Read);
}

#[test]
fn a_kernel_does_not_get_a_caller_from_the_header_that_llc_adds() {
    let [before, after] = [true, false].map(|is_entry| function(is_entry, &[LOAD, WAIT, USE]));
    assert_eq!(waits::compare(&before, &after, &target("gfx900"), false), None);
    assert_eq!(waits::compare(&before, &after, &target("gfx900"), true).unwrap().reason, Reason::Entry);
}

#[test]
fn waits_may_go_where_nothing_counts_on_them() {
    assert_eq!(compared(&["S_WAITCNT_soft 0", "S_BARRIER"], &["S_BARRIER"], true), None);
    assert_eq!(compared(&[WRITE, WAIT], &[WRITE], false), None);
    let constant = "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0 :: (invariant load (s32), addrspace 4)";
    let release = "BUFFER_WBINVL1 implicit $exec";
    assert_eq!(compared(&[constant, WAIT, release], &[WAIT, constant, release], false), None);
}

#[test]
fn a_lost_wait_is_found_among_reordered_accesses() {
    let before = [LOAD, WRITE, WAIT, "S_BARRIER"];
    assert_eq!(compared(&before, &[WRITE, LOAD, WAIT, "S_BARRIER"], false), None);
    assert_eq!(compared(&before, &[WRITE, LOAD, "S_BARRIER"], false), Some(Reason::Barrier));
}

#[test]
fn what_is_not_known_is_no_alarm() {
    let assembly = r#"INLINEASM &"s_waitcnt vmcnt(0)", 1"#;
    assert_eq!(checked(&[LOAD, assembly, USE]), Some(Reason::CannotTell));
    assert_eq!(checked(&[LOAD, assembly, WAIT, USE]), None);
    assert_eq!(checked(&[LOAD, r#"INLINEASM &"s_nop 0", 1"#, USE]), Some(Reason::Read));
    assert_eq!(checked(&["$vgpr2 = TEXTURE_FETCH $vgpr0", USE]), Some(Reason::CannotTell));
    assert_eq!(checked(&["TEXTURE_FLUSH", LOAD, USE]), Some(Reason::Read));
    assert_eq!(checked(&[LOAD, "S_WAITCNT_VMCNT $sgpr0, 0", USE]), Some(Reason::CannotTell));
}

#[test]
fn virtual_registers_come_before_waits() {
    let lines = ["%0:vgpr_32 = IMPLICIT_DEF", LOAD, USE];
    assert_eq!(checked(&lines), Some(Reason::CannotTell));
    assert_eq!(compared(&lines, &lines, true), None);
}

#[test]
fn inserted_waits_leave_a_transfer_in_flight_only_past_what_is_shown_to_miss_it() {
    let transfer = "BUFFER_LOAD_DWORD_LDS_OFFSET $sgpr8_sgpr9_sgpr10_sgpr11, 0, 0, 0, 0, implicit $exec, implicit $m0 \
        :: (load (s32), addrspace 1), (store (s32) into %ir.p, !alias.scope !0, addrspace 3)";
    let doubted = Some(Reason::CannotTell);
    for (source, fault) in [
        ("%ir.q, !alias.scope !0", doubted),
        ("%ir.q, !tbaa !1", doubted),
        ("%ir.p + 4, !alias.scope !0", doubted),
        ("%ir.p + 256, !alias.scope !0", None),
        ("%ir.q, !noalias !0", None),
    ] {
        let read = format!(
            "$vgpr8 = DS_READ_B32_gfx9 $vgpr2, 0, 0, implicit $exec :: (load (s32) from {source}, addrspace 3)"
        );
        assert_eq!(compared(&[transfer, &read], &[transfer, &read], true), fault, "{source}");
        assert_eq!(compared(&[transfer, &read], &[transfer, WAIT, &read], true), None, "{source}");
    }
}

#[test]
fn a_store_waits_for_a_scalar_load_of_its_place() {
    let load = "$sgpr8 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 0, 0 :: (load (s32) from %ir.p, addrspace 1)";
    let store =
        "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec :: (store (s32) into %ir.p, addrspace 1)";
    let fault = |lines: [&str; 3]| {
        let function = parse(&format!("name: f\nbody: |\n  bb.0:\n    {}\n    S_ENDPGM 0\n", lines.join("\n    ")));
        waits::compare(&function, &function, &target("gfx900"), true).map(|fault| fault.reason)
    };
    assert_eq!(fault([load, "S_WAITCNT 49279", store]), None);
    assert_eq!(fault([load, store, "S_WAITCNT 49279"]), Some(Reason::CannotTell));
}

#[test]
fn a_pass_that_follows_the_waits_may_not_make_the_first_one_necessary() {
    let [before, after] = ["$vgpr2", "$vgpr4"].map(|loaded| {
        let load = format!("dead {loaded} = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec");
        let rest = "$vgpr4 = V_MOV_B32_e32 1, implicit $exec\n    S_ENDPGM 0, implicit $vgpr4";
        parse(&format!("name: f\nbody: |\n  bb.0:\n    {load}\n    {rest}\n"))
    });
    let target = target("gfx900");
    let objection = |after, duties| {
        let pair = Pair::new(&before, after, Setting { target: &target, module: None, duties }).unwrap();
        pair.objection().map(|objection| objection.verdict)
    };
    assert_eq!(objection(&after, Duties::empty()), Some(Verdict::Unknown));
    assert_eq!(objection(&before, Duties::FOLLOWS_WAITS), None);
    assert_eq!(objection(&after, Duties::FOLLOWS_WAITS), Some(Verdict::Invalid));
}

#[test]
fn a_path_that_no_wave_may_take_raises_no_alarm() {
    let fault = |branch: &str, between: &str| {
        let blocks = |wait: &str| {
            let text = format!(
                "---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    {branch} %bb.2\n  \
                 bb.1:\n    {LOAD}\n  bb.2:\n    {between}\n    {branch} %bb.4\n  bb.3:\n    {wait}\n    {USE}\n  \
                 bb.4:\n    {WAIT}\n    S_ENDPGM 0\n...\n"
            );
            parse(&text)
        };
        waits::compare(&blocks(WAIT), &blocks(""), &target("gfx900"), false).map(|fault| fault.reason)
    };
    for (branch, renewal) in [
        ("S_CBRANCH_SCC1", "S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc"),
        ("S_CBRANCH_VCCZ", "$vcc = S_MOV_B64 $sgpr0_sgpr1"),
        ("S_CBRANCH_EXECZ", "$exec = S_MOV_B64 $sgpr0_sgpr1"),
    ] {
        assert_eq!(fault(branch, renewal), Some(Reason::Read), "{branch}");
        assert_eq!(fault(branch, "$sgpr2 = S_MOV_B32 0"), Some(Reason::CannotTell), "{branch}");
    }
}
