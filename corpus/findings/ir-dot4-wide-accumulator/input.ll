; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O3 < %s

define i64 @f(i64 %a, i8 %b, i8 %c, i8 %d, i8 %e) {
  %v1 = zext i8 %b to i64
  %v2 = zext i8 %c to i64
  %v3 = mul i64 %v1, %v2
  %v4 = zext i8 %d to i64
  %v5 = zext i8 %e to i64
  %v6 = mul i64 %v4, %v5
  %v7 = add i64 %v6, %a
  %v8 = add i64 %v3, %v7
  ret i64 %v8
}
