; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -global-isel -global-isel-abort=2 -O2 < %s

define float @f(half %a, float %b) {
  %v1 = fpext nnan half %a to float
  %v2 = call float @llvm.maximum.f32(float %v1, float %b)
  ret float %v2
}

declare float @llvm.maximum.f32(float, float)
