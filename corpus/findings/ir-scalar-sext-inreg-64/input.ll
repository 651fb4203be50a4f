; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -global-isel -global-isel-abort=2 -O0 < %s

define i64 @f(i64 inreg %a) {
  %v1 = shl i64 %a, 3
  %v2 = ashr i64 %v1, 3
  ret i64 %v2
}
