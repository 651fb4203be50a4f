; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O0 < %s

define i32 @f(i16 %a, i8 inreg %b) {
  %v1 = sext i16 %a to i32
  %v2 = sext i8 %b to i32
  %v3 = udiv i32 %v1, %v2
  ret i32 %v3
}
