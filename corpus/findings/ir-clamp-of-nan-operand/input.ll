; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -global-isel < %s

define float @f(float %a) {
  %v1 = call float @llvm.minnum.f32(float %a, float 1.0)
  %v2 = call nnan float @llvm.maxnum.f32(float %v1, float 0.0)
  ret float %v2
}

declare float @llvm.maxnum.f32(float, float)
declare float @llvm.minnum.f32(float, float)
