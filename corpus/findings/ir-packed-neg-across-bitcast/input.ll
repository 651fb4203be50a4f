; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O2 < %s

define <2 x float> @f(<2 x half> %a, <2 x float> %b, i32 %c) {
  %v1 = fneg <2 x half> %a
  %v2 = bitcast <2 x half> %v1 to float
  %v3 = insertelement <2 x float> poison, float %v2, i32 %c
  %v4 = fadd <2 x float> %v3, %b
  ret <2 x float> %v4
}
