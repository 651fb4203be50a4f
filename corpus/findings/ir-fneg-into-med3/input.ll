; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -global-isel -global-isel-abort=2 -O3 < %s

define float @f(float %a, float %b) {
  %v1 = call float @llvm.amdgcn.fmed3.f32(float %b, float %a, float 127.0)
  %v2 = fneg float %v1
  ret float %v2
}

declare float @llvm.amdgcn.fmed3.f32(float, float, float)
