; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -O3 < %s

define half @f(i32 %a, half %b, half %c) {
  %v1 = sitofp i32 %a to half
  %v2 = call half @llvm.minnum.f16(half %b, half %v1)
  %v3 = call half @llvm.maxnum.f16(half %b, half %v1)
  %v4 = call half @llvm.minnum.f16(half %v3, half %c)
  %v5 = call half @llvm.maxnum.f16(half %v2, half %v4)
  ret half %v5
}

declare half @llvm.maxnum.f16(half, half)
declare half @llvm.minnum.f16(half, half)
