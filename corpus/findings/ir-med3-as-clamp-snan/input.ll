; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -O2 < %s

define float @f(float %a) {
  %v1 = call float @llvm.amdgcn.fmed3.f32(float %a, float 0.0, float 1.0)
  ret float %v1
}

declare float @llvm.amdgcn.fmed3.f32(float, float, float)
