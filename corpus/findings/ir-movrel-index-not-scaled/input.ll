; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -O2 -global-isel < %s

define i64 @f(i32 inreg %n) {
  %r = extractelement <8 x i64> <i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8>, i32 %n
  ret i64 %r
}
