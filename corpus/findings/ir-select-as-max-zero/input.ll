; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %a) {
  %v1 = fcmp ugt float %a, -0.0
  %v2 = select nnan i1 %v1, float %a, float -0.0
  ret float %v2
}
