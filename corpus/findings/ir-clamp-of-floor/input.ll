; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -global-isel -global-isel-abort=2 -O2 < %s

define float @f(float %a) {
  %v1 = call float @llvm.floor.f32(float %a)
  %v2 = call float @llvm.maxnum.f32(float %v1, float 0.0)
  %v3 = call float @llvm.minnum.f32(float %v2, float 1.0)
  ret float %v3
}

declare float @llvm.floor.f32(float)
declare float @llvm.maxnum.f32(float, float)
declare float @llvm.minnum.f32(float, float)
