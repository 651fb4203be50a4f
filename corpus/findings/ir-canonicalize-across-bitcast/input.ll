; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(<2 x half> %a, <2 x half> %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v1 = fadd <2 x half> %a, %b
  %v2 = bitcast <2 x half> %v1 to float
  %v3 = call float @llvm.canonicalize.f32(float %v2)
  ret float %v3
}

declare float @llvm.canonicalize.f32(float)
