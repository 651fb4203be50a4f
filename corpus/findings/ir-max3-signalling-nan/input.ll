; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %x, float %y, float %z) {
  %a = call float @llvm.maximumnum.f32(float %x, float %y)
  %r = call float @llvm.maximumnum.f32(float %a, float %z)
  ret float %r
}

declare float @llvm.maximumnum.f32(float, float)
