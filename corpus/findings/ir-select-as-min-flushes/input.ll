; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %x) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %c = fcmp olt float %x, 8.0
  %r = select i1 %c, float %x, float 8.0
  ret float %r
}
