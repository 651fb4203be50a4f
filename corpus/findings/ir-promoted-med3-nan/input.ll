; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -global-isel -global-isel-abort=2 -O2 < %s

define half @f(half %a, half %b) {
  %v1 = fpext half %a to float
  %v2 = fpext half %b to float
  %v3 = call float @llvm.amdgcn.fmed3.f32(float %v1, float %v2, float 1.5)
  %v4 = fptrunc float %v3 to half
  ret half %v4
}

declare float @llvm.amdgcn.fmed3.f32(float, float, float)
