; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O2 < %s

define float @f10824() {
  %v1 = call float @llvm.ldexp.f32.i64(float 0.5, i64 -9223372036854775808)
  ret float %v1
}

declare float @llvm.ldexp.f32.i64(float, i64)
