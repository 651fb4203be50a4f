//! What `llc` takes as the value of each key that is kept as text and that a pass may change.

use super::cursor::Scan;
use super::yaml::Value;
use crate::{Reg, RegFile};

#[derive(Clone, Copy)]
enum Shape {
    Flag,
    Number,
    /// 0 or a power of two.
    Alignment,
    Text,
    Physical,
    /// A reference to metadata, or a node that is written in place.
    Node,
    /// A list of tables, each with these keys, and with no others but the optional ones.
    Rows(&'static [(&'static str, Shape)], &'static [(&'static str, Shape)]),
    Texts,
    Arguments,
}

const PLACE: [(&str, Shape); 2] = [("bb", Shape::Number), ("offset", Shape::Number)];

fn shape(key: &str) -> Option<Shape> {
    use Shape::*;
    Some(match key {
        "isSSA"
        | "noPhis"
        | "noVRegs"
        | "hasFakeUses"
        | "legalized"
        | "regBankSelected"
        | "selected"
        | "failedISel"
        | "failsVerification"
        | "tracksDebugUserValues"
        | "adjustsStack"
        | "isCalleeSavedInfoValid"
        | "memoryBound"
        | "waveLimiter"
        | "hasSpilledSGPRs"
        | "hasSpilledVGPRs"
        | "isWholeWaveFunction"
        | "isAliased"
        | "isImmutable" => Flag,
        "maxCallFrameSize"
        | "localFrameSize"
        | "occupancy"
        | "maxMemoryClusterDWords"
        | "dynamicVGPRBlockSize"
        | "scratchReservedForDynamicVGPRs"
        | "numKernargPreloadSGPRs" => Number,
        "alignment" | "maxKernArgAlign" | "dynLDSAlign" => Alignment,
        "callee-saved-register" | "vgprForAGPRCopy" | "sgprForEXECCopy" | "longBranchReservedReg" => Physical,
        "debug-info-variable" | "debug-info-expression" | "debug-info-location" => Node,
        "machineMetadataNodes" | "spillPhysVGPRs" => Texts,
        "argumentInfo" => Arguments,
        "callSites" => {
            Rows(&PLACE, &[("fwdArgRegs", Rows(&[("arg", Number), ("reg", Physical)], &[])), ("calleeTypeIds", Texts)])
        }
        "calledGlobals" => Rows(&[PLACE[0], PLACE[1], ("callee", Text), ("flags", Number)], &[]),
        "debugValueSubstitutions" => Rows(
            &[("srcinst", Number), ("srcop", Number), ("dstinst", Number), ("dstop", Number), ("subreg", Number)],
            &[],
        ),
        "entry_values" => Rows(
            &[
                ("entry-value-register", Physical),
                ("debug-info-variable", Node),
                ("debug-info-expression", Node),
                ("debug-info-location", Node),
            ],
            &[],
        ),
        _ => return None,
    })
}

pub(super) fn is_flag(key: &str) -> bool {
    matches!(shape(key), Some(Shape::Flag))
}

pub(super) fn check(key: &str, value: &Value) -> Scan<()> {
    shape(key).map_or(Ok(()), |shape| fits(value, shape))
}

fn fits(value: &Value, shape: Shape) -> Scan<()> {
    let demand = |holds: bool, what| if holds { Ok(()) } else { Err(value.expected(what)) };
    match shape {
        Shape::Flag => value.boolean().map(drop),
        Shape::Number => value.number::<u32>().map(drop),
        Shape::Alignment => value.alignment().map(drop),
        Shape::Text | Shape::Physical | Shape::Node if value.text()?.is_empty() => Ok(()),
        Shape::Text => Ok(()),
        Shape::Physical => demand(!matches!(value.text()?.parse()?, Reg::Virt(_)), "a physical register"),
        Shape::Node => demand(value.text()?.starts_with(['!', '<']), "metadata"),
        Shape::Texts => value.items()?.iter().try_for_each(|item| item.text().map(drop)),
        Shape::Rows(needed, optional) => value.items()?.iter().try_for_each(|row| fits_row(row, needed, optional)),
        Shape::Arguments => value.entries()?.try_for_each(|(name, place)| fits_argument(name, place)),
    }
}

fn fits_row(row: &Value, needed: &[(&str, Shape)], optional: &[(&str, Shape)]) -> Scan<()> {
    for (name, _) in needed {
        row.entries()?.find(|(key, _)| key == name).ok_or_else(|| row.expected(&format!("the key '{name}'")))?;
    }
    row.entries()?.try_for_each(|(key, value)| {
        let known = needed.iter().chain(optional).find(|(name, _)| *name == key);
        fits(value, known.ok_or_else(|| format!("unknown key '{key}'"))?.1)
    })
}

/// The file and the dwords of each argument of releases 14 to 24.
fn argument_register(name: &str) -> Option<(RegFile, u16)> {
    Some(match name {
        "privateSegmentBuffer" => (RegFile::Sgpr, 4),
        "dispatchPtr" | "queuePtr" | "kernargSegmentPtr" | "dispatchID" | "flatScratchInit" | "implicitArgPtr"
        | "implicitBufferPtr" => (RegFile::Sgpr, 2),
        "privateSegmentSize"
        | "LDSKernelId"
        | "workGroupIDX"
        | "workGroupIDY"
        | "workGroupIDZ"
        | "workGroupInfo"
        | "privateSegmentWaveByteOffset"
        | "firstKernArgPreloadReg" => (RegFile::Sgpr, 1),
        "workItemIDX" | "workItemIDY" | "workItemIDZ" => (RegFile::Vgpr, 1),
        _ => return None,
    })
}

/// Whether a release up to 24 has this key in `argumentInfo`.
#[doc(hidden)]
pub fn is_known_argument(name: &str) -> bool {
    argument_register(name).is_some()
}

fn fits_argument(name: &str, place: &Value) -> Scan<()> {
    let register = place.entries()?.find(|(key, _)| *key == "reg");
    let needed = if register.is_some() { ("reg", Shape::Physical) } else { ("offset", Shape::Number) };
    fits_row(place, &[needed], &[("mask", Shape::Number)])?;
    let Some(((_, register), (file, dwords))) = register.zip(argument_register(name)) else { return Ok(()) };
    match register.text()?.parse()? {
        Reg::Phys(reg) if (reg.file == RegFile::Vgpr) != (file == RegFile::Vgpr) || reg.span.len != 2 * dwords => {
            Err(register.expected(&format!("a register of the class of {name}")))
        }
        _ => Ok(()),
    }
}
