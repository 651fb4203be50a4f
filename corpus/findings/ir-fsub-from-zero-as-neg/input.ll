; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %a, float %b) {
  %v1 = fsub float 0.0, %a
  %v2 = fmul float %v1, %b
  ret float %v2
}
