; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %x, float %y) {
  %a = fadd float %x, %y
  %n = fneg float %a
  %m = call float @llvm.maxnum.f32(float %a, float %n)
  %l = call float @llvm.maxnum.f32(float %m, float 0.0)
  %r = call float @llvm.minnum.f32(float %l, float 1.0)
  ret float %r
}

declare float @llvm.maxnum.f32(float, float)
declare float @llvm.minnum.f32(float, float)
