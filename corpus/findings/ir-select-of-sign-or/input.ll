; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O0 < %s

define <2 x i32> @f(i32 %a, <2 x i32> %b, <2 x i1> %c, i32 %d, <2 x i32> %e) {
  %v1 = insertelement <2 x i32> %b, i32 %d, i32 %a
  %v2 = or <2 x i32> %v1, <i32 -2147483648, i32 -2147483648>
  %v3 = select <2 x i1> %c, <2 x i32> %e, <2 x i32> %v2
  ret <2 x i32> %v3
}
