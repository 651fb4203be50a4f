; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O3 < %s

define <2 x float> @f(<2 x float> %a) {
  %v1 = fneg <2 x float> %a
  ret <2 x float> %v1
}
