; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -global-isel -O2 < %s

define i16 @f(i16 %a, i16 %b) {
  %v1 = bitcast i16 %b to half
  %v2 = bitcast i16 %a to half
  %v3 = call half @llvm.fma.f16(half -255.0, half %v1, half %v2)
  %v4 = bitcast half %v3 to i16
  ret i16 %v4
}

declare half @llvm.fma.f16(half, half, half)
