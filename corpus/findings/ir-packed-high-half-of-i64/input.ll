; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O2 < %s

define <2 x float> @f(i64 %a, <2 x float> %b, <2 x float> %c) {
  %v1 = lshr i64 %a, 16
  %v2 = trunc i64 %v1 to i32
  %v3 = bitcast i32 %v2 to float
  %v4 = insertelement <2 x float> %c, float %v3, i32 0
  %v5 = insertelement <2 x float> %v4, float %v3, i32 1
  %v6 = fadd <2 x float> %v5, %b
  ret <2 x float> %v6
}
