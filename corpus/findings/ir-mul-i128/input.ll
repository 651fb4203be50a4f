; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel -global-isel-abort=2 < %s

define i128 @f(i64 %a, i64 %b) {
  %v1 = zext i64 %a to i128
  %v2 = zext i64 %b to i128
  %v3 = mul i128 %v1, %v2
  ret i128 %v3
}
