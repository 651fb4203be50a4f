; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -O2 < %s

define i32 @f(i16 %a, i16 %b, i16 %c, i16 %d, i1 %e, i1 %f) {
  %v1 = select i1 %e, i16 %a, i16 %b
  %v2 = select i1 %f, i16 %c, i16 %d
  %v3 = zext i16 %v1 to i32
  %v4 = shl i32 %v3, 16
  %v5 = shl i16 %v2, 8
  %v6 = zext i16 %v5 to i32
  %v7 = add i32 %v4, %v6
  ret i32 %v7
}
