//! Opcodes that passes treat alike, whatever their unit, type and encoding.

use waveproof_isa::decode::Kind;
use waveproof_mir::Instr;

/// `SI_IF` and its kin.
pub(super) const STRUCTURED: &str = "structured branch";

const FAMILIES: &[(&str, &str)] = &[
    ("move", "MOV MOVK COPY ACCVGPR REG INSERT IMPLICIT KILL BUNDLE NOP WAITCNT"),
    ("logic", "AND OR XOR NOT XNOR NAND NOR ANDN1 ANDN2 ORN1 ORN2"),
    ("add", "ADD SUB SUBREV ADDC SUBB SUBBREV ADDK"),
    ("shift", "LSHL LSHR ASHR LSHLREV LSHRREV ASHRREV"),
    ("bitfield", "BFE"),
    ("mul", "MUL MULK"),
    ("fma", "MAD MAC FMA FMAC MADAK MADMK FMAAK FMAMK"),
    ("min/max", "MIN MAX MINIMUM MAXIMUM"),
    ("compare", "CMP CMPK CMPS"),
    ("cmpx", "CMPX CMPSX"),
    ("bit test", "BITCMP0 BITCMP1"),
    ("bit set", "BITSET0 BITSET1"),
    ("select", "CNDMASK CSELECT CMOV CMOVK"),
    ("lane read", "READLANE READFIRSTLANE"),
    ("lane permute", "PERMLANE16 PERMLANEX16 PERMLANE64 PERMLANE32"),
    ("branch", "BRANCH CBRANCH"),
];

/// Families named by a word anywhere in the opcode.
const BY_ANY_WORD: &[(&str, &str)] = &[
    ("saveexec", "SAVEEXEC"),
    ("load", "LOAD READ READ2 RESTORE"),
    ("store", "STORE WRITE WRITE2 SAVE"),
    ("VOPD", "DUAL"),
];

pub(crate) fn family(instr: &Instr) -> String {
    let opcode = instr.opcode.as_str();
    let named = |table: &[(&'static str, &str)], word: &str| {
        table.iter().find(|(_, words)| words.split(' ').any(|listed| listed == word)).map(|(name, _)| *name)
    };
    let mut words = opcode.split('_').skip_while(|word| matches!(*word, "S" | "V" | "AV" | "PK"));
    let first = words.next().unwrap_or(opcode);
    let by_any_word = words.find_map(|word| named(BY_ANY_WORD, word)).filter(|_| first != "ACCVGPR");
    match by_any_word.or(named(BY_ANY_WORD, first)).or(named(FAMILIES, first)) {
        Some("move") if is_dpp(instr) => "DPP move".to_owned(),
        Some(name) => name.to_owned(),
        None if matches!(Kind::of(instr.opcode), Kind::Structured(_)) => STRUCTURED.to_owned(),
        None if first == "SI" || first == "PHI" => opcode.to_owned(),
        None => first.to_lowercase(),
    }
}

pub(super) fn is_dpp(instr: &Instr) -> bool {
    instr.opcode.contains("_dpp") || instr.opcode.contains("_DPP")
}

/// The few kinds of instruction that matter to a pass that moves or merges instructions of any opcode.
pub(super) fn sort(instr: &Instr) -> String {
    let family = family(instr);
    match family.as_str() {
        _ if is_dpp(instr) => "DPP operation".to_owned(),
        "compare" | "cmpx" | "lane read" | "lane permute" | "writelane" | "load" | "store" => family,
        _ => "operation".to_owned(),
    }
}
