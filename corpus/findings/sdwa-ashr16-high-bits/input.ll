; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel -global-isel-abort=2 < %s

define i32 @f(i16 %a, i32 %b) {
  %v1 = ashr i16 %a, 8
  %v2 = zext i16 %v1 to i32
  %v3 = add i32 %v2, %b
  ret i32 %v3
}
