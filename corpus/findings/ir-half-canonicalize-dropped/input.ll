; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O2 -global-isel -global-isel-abort=2 < %s

define <2 x i16> @f(i16 %a) {
  %v1 = bitcast i16 %a to half
  %v2 = insertelement <2 x half> poison, half %v1, i32 0
  %v3 = call <2 x half> @llvm.canonicalize.v2f16(<2 x half> %v2)
  %v4 = bitcast <2 x half> %v3 to <2 x i16>
  ret <2 x i16> %v4
}

declare <2 x half> @llvm.canonicalize.v2f16(<2 x half>)
