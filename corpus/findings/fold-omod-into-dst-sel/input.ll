; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define half @f(half %a, half %b) "amdgpu-ieee"="false" "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v1 = fadd half %a, %b
  %v2 = bitcast half %v1 to i16
  %v3 = shl i16 %v2, 8
  %v4 = bitcast i16 %v3 to half
  %v5 = fmul nsz half %v4, 4.0
  ret half %v5
}
