; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define half @f(float %x, float %y) {
  %a = fadd float %x, %y
  %b = bitcast float %a to i32
  %t = trunc i32 %b to i16
  %h = bitcast i16 %t to half
  %l = call half @llvm.maxnum.f16(half %h, half 0.0)
  %r = call half @llvm.minnum.f16(half %l, half 1.0)
  ret half %r
}

declare half @llvm.maxnum.f16(half, half)
declare half @llvm.minnum.f16(half, half)
