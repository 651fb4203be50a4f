; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %a, float %b) {
  %v1 = fsub float 0.0, %b
  %v2 = call float @llvm.minimum.f32(float %v1, float %a)
  ret float %v2
}

declare float @llvm.minimum.f32(float, float)
