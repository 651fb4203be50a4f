; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O2 < %s

define float @f(float %x) {
  %c = fcmp ogt float %x, 0.0
  %n = fneg float %x
  %r = select i1 %c, float %n, float 0.0
  ret float %r
}
