; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -O2 < %s

define half @f(float %a, float %b) {
  %v1 = fmul float %a, %b
  %v2 = fptrunc float %v1 to half
  ret half %v2
}
