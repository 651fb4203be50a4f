; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O3 < %s

define float @f(float %a) {
  %v1 = fptrunc float %a to bfloat
  %v2 = fpext bfloat %v1 to float
  ret float %v2
}
