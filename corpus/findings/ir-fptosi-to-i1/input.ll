; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=-real-true16 -O2 < %s

define i1 @f(float %a) {
  %v1 = fptosi float %a to i1
  ret i1 %v1
}
