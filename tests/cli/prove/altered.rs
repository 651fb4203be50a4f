//! Finished code with one fault put in, on the target where that is a fault.

use super::{checked, code_for, is_accepted};
use crate::llc;

const CALLER: &str = "declare void @g()\ndefine amdgpu_kernel void @f() {\n call void @g()\n ret void\n}";
const FLAT_STORE: &str = "define amdgpu_kernel void @f(ptr addrspace(5) %p) {\n\
    %q = addrspacecast ptr addrspace(5) %p to ptr\n store volatile i32 1, ptr %q\n ret void\n}";
const LOAD: &str = "define i32 @f(ptr addrspace(1) %p) {\n %x = load i32, ptr addrspace(1) %p, align 4\n ret i32 %x\n}";
const SUM: &str = "define i32 @f(i32 %a, i32 %b, i32 %c) {\n %x = add i32 %a, %b\n %y = add i32 %x, %c\n ret i32 %y\n}";
const UPDATE: &str = "define i32 @f(i32 %kept, ptr addrspace(1) %p) {\n\
    atomicrmw xor ptr addrspace(1) %p, i32 %kept monotonic, !amdgpu.no.remote.memory !{}\n ret i32 %kept\n}";
const GLOBAL: &str =
    "@g = external addrspace(1) global i32\ndefine ptr addrspace(1) @f() {\n ret ptr addrspace(1) @g\n}";
const CLOBBER: &str = "define amdgpu_gfx void @f() {\n call void asm sideeffect \"\", \"~{s5}\"()\n ret void\n}";
const SCRATCH: &str =
    "define amdgpu_kernel void @f(ptr addrspace(5) %p) {\n store i32 1, ptr addrspace(5) %p\n ret void\n}";
const CALLEE_LDS: &str = "@v = addrspace(3) global [8 x i32] poison\n\
    define void @g() noinline {\n store volatile i32 1, ptr addrspace(3) @v\n ret void\n}\n\
    define amdgpu_kernel void @f() {\n call void @g()\n ret void\n}";
const DYNAMIC_LDS: &str = "@fixed = addrspace(3) global i8 poison\n@rest = external addrspace(3) global [0 x i64]\n\
    define amdgpu_kernel void @f() {\n store i8 1, ptr addrspace(3) @fixed\n store i32 2, ptr addrspace(3) @rest\n ret void\n}";
const BARRIER: &str = "define amdgpu_kernel void @f(ptr addrspace(3) %p) {\n store i32 1, ptr addrspace(3) %p\n\
    fence syncscope(\"workgroup\") release\n call void @llvm.amdgcn.s.barrier()\n ret void\n}";
const IMAGE: &str = "define amdgpu_cs float @f(<8 x i32> inreg %image, ptr addrspace(1) inreg %p) {\n\
    call void @llvm.amdgcn.image.store.1d.f32.i32(float 2.0, i32 1, i32 0, <8 x i32> %image, i32 0, i32 0)\n\
    %x = load float, ptr addrspace(1) %p, align 4\n ret float %x\n}";
const INDEXED: &str = "define amdgpu_cs float @f(ptr addrspace(1) inreg %p, i32 %i) {\n\
    %at = getelementptr float, ptr addrspace(1) %p, i32 %i\n %x = load float, ptr addrspace(1) %at\n ret float %x\n}";
const HALF_STORED: &str = "define amdgpu_ps void @f(<4 x i32> inreg %buffer, i32 %x) {\n\
    %pair = insertelement <2 x i32> poison, i32 %x, i32 0\n\
    call void @llvm.amdgcn.raw.buffer.store.v2i32(<2 x i32> %pair, <4 x i32> %buffer, i32 0, i32 0, i32 0)\n ret void\n}";
const HALF_RETURNED: &str = "define amdgpu_ps <2 x i16> @f(i16 inreg %x) {\n\
    %pair = insertelement <2 x i16> poison, i16 %x, i32 0\n ret <2 x i16> %pair\n}";

enum Fault {
    /// In the text of the code.
    Replace(&'static str, &'static str),
    /// Every line with this goes.
    Drop(&'static str),
    /// The code is that of IR with this replaced.
    CompileWith(&'static str, &'static str),
    /// The code is held against IR with this replaced.
    ClaimFor(&'static str, &'static str),
}
use Fault::*;

const TABLES: &str = "-mcpu=gfx900 -amdgpu-lower-module-lds-strategy=table";
const CASES: &[(&str, &str, &str, &[Fault])] = &[
    (
        CALLER,
        "amdhsa",
        "-mcpu=gfx900",
        &[Drop("$sgpr32 = "), Drop("$flat_scr_"), Replace("hasCalls:        true", "hasCalls: false")],
    ),
    (CALLER, "amdhsa", "-mcpu=gfx1030", &[Drop("S_SETREG")]),
    (
        FLAT_STORE,
        "amdhsa",
        "-mcpu=gfx900 -O0",
        &[Drop("$flat_scr_"), Replace("$flat_scr_lo = S_ADD_U32", "$flat_scr_lo = S_SUB_U32")],
    ),
    (LOAD, "amdhsa", "-mcpu=gfx900", &[Replace("    S_SETPC", "    $xnack_mask_lo = S_MOV_B32 0\n    S_SETPC")]),
    (LOAD, "amdhsa", "-mcpu=gfx1200", &[Replace("$vgpr0_vgpr1, 0, 0,", "$vgpr0_vgpr1, 0, 3,")]),
    (LOAD, "amdpal", "-mcpu=gfx803", &[ClaimFor("align 4", "align 1")]),
    (SUM, "amdhsa", "-mcpu=gfx900", &[Replace("gfx900", "gfx803")]),
    (
        UPDATE,
        "amdhsa",
        "-mcpu=gfx1200",
        &[Replace(", 0, 24,", ", 0, 25,"), ClaimFor(", !amdgpu.no.remote.memory !{}", "")],
    ),
    (GLOBAL, "amdhsa", "-mcpu=gfx900", &[CompileWith("external", "external hidden")]),
    (CLOBBER, "amdpal", "-mcpu=gfx900", &[CompileWith("amdgpu_gfx ", "")]),
    (
        SCRATCH,
        "amdhsa",
        "-mcpu=gfx1100",
        &[Replace("    S_ENDPGM", "    S_SENDMSG 3, implicit $exec, implicit $m0\n    S_ENDPGM")],
    ),
    (
        CALLEE_LDS,
        "amdhsa",
        TABLES,
        &[Replace("ldsSize:         32", "ldsSize: 4"), Replace("$sgpr15 = S_MOV_B32 0", "$sgpr15 = S_MOV_B32 5")],
    ),
    (DYNAMIC_LDS, "amdhsa", "-mcpu=gfx900", &[Replace("ldsSize:         8", "ldsSize: 1")]),
    (BARRIER, "amdhsa", "-mcpu=gfx1030", &[CompileWith("fence syncscope(\"workgroup\") release", "")]),
    (SCRATCH, "mesa3d", "-mcpu=gfx900", &[Replace("= S_ADD_U32", "= S_SUB_U32")]),
    (SCRATCH, "unknown", "-mcpu=gfx900", &[Replace("S_MOV_B32 14680064", "S_MOV_B32 6291456")]),
    (CALLER, "amdhsa", "-mcpu=gfx803", &[Drop("S_LSHR_B32")]),
    (HALF_STORED, "amdpal", "-mcpu=gfx900", &[CompileWith("i32 %x, i32 0", "i32 7, i32 0")]),
    (HALF_RETURNED, "amdpal", "-mcpu=gfx900", &[CompileWith("i16 %x, i32 0", "i16 7, i32 0")]),
    (INDEXED, "amdpal", "-mcpu=gfx1250", &[Replace(", 0, 2048,", ", 0, 0,")]),
    (IMAGE, "amdpal", "-mcpu=gfx900", &[CompileWith("align 4", "align 4, !amdgpu.noclobber !{}")]),
];

fn accepts(ir: &str, code: &str) -> bool {
    is_accepted(checked(ir, code).iter().find(|record| record["function"] == "f").expect(ir))
}

#[test]
fn no_fault_is_accepted() {
    if llc().skips_test_that_needs(22) {
        return;
    }
    let volatile = LOAD.replace("load i32", "load volatile i32");
    let uncached = (&*volatile, "amdhsa", "-mcpu=gfx900", &[Replace("$vgpr0_vgpr1, 0, 1,", "$vgpr0_vgpr1, 0, 0,")][..]);
    for (ir, system, flags, faults) in CASES.iter().copied().chain([uncached]) {
        let right = code_for(ir, system, flags);
        assert!(accepts(ir, &right), "{flags}: {ir}");
        for fault in faults {
            let (claimed, code) = match *fault {
                Replace(old, new) => (ir.to_owned(), right.replace(old, new)),
                Drop(text) => {
                    (ir.to_owned(), right.split_inclusive('\n').filter(|line| !line.contains(text)).collect())
                }
                CompileWith(old, new) => (ir.to_owned(), code_for(&ir.replace(old, new), system, flags)),
                ClaimFor(old, new) => (ir.replace(old, new), right.clone()),
            };
            assert!(!accepts(&claimed, &code), "{flags}: {claimed}\n{code}");
        }
    }
}
