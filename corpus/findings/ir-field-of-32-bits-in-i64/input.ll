; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -global-isel < %s

define i64 @f(i64 %x) {
  %s = shl i64 %x, 24
  %r = lshr i64 %s, 32
  ret i64 %r
}
