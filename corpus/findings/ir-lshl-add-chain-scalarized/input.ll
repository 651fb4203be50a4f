; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O3 < %s

define i32 @f(i32 %a, i32 inreg %b) {
  %v1 = add i32 %a, 4
  %v2 = shl i32 %v1, 1
  %v3 = add i32 %v2, %b
  %v4 = shl i32 %v3, 1
  %v5 = add i32 %v4, %b
  %v6 = shl i32 %v5, 1
  %v7 = add i32 %v6, %b
  %v8 = shl i32 %v7, 4
  %v9 = add i32 %v8, %b
  ret i32 %v9
}
