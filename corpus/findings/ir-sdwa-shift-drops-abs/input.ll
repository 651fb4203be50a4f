; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -global-isel -O2 < %s

define i16 @f(half %a, i16 %b) {
  %v1 = call half @llvm.fabs.f16(half %a)
  %v2 = bitcast half %v1 to i16
  %v3 = lshr i16 %v2, 8
  %v4 = xor i16 %v3, %b
  ret i16 %v4
}

declare half @llvm.fabs.f16(half)
