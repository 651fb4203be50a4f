; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O1 < %s

define float @f(float %a) {
  %v1 = fcmp one float %a, 127.0
  %v2 = select i1 %v1, float %a, float 127.0
  ret float %v2
}
