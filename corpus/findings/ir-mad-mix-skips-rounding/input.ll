; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(half %a, half %b, float %c) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v1 = fmul half %b, %a
  %v2 = fpext half %v1 to float
  %v3 = fadd float %v2, %c
  ret float %v3
}
