; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define half @f(float %a, float %b) "amdgpu-ieee"="false" "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v1 = fadd float %a, %b
  %v2 = bitcast float %v1 to i32
  %v3 = trunc i32 %v2 to i16
  %v4 = bitcast i16 %v3 to half
  %v5 = fmul nsz half %v4, 2.0
  ret half %v5
}
