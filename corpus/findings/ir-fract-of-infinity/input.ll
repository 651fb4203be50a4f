; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 < %s

define half @f(half %a) {
  %v1 = call half @llvm.floor.f16(half %a)
  %v2 = fsub half %a, %v1
  %v3 = call half @llvm.minnum.f16(half %v2, half 0xH3BFF)
  %v4 = fcmp uno half %a, 0.0
  %v5 = select i1 %v4, half %a, half %v3
  ret half %v5
}

declare half @llvm.floor.f16(half)
declare half @llvm.minnum.f16(half, half)
