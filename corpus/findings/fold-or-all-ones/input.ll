; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel -global-isel-abort=2 < %s

define i64 @f(i64 %a) {
  %v1 = or i64 %a, -16777217
  ret i64 %v1
}
