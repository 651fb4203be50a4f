; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define <4 x half> @f(<2 x i1> %a, <2 x i32> %b, <2 x i32> %c) {
  %v1 = select <2 x i1> %a, <2 x i32> %b, <2 x i32> %c
  %v2 = bitcast <2 x i32> %v1 to <4 x half>
  %v3 = fneg <4 x half> %v2
  ret <4 x half> %v3
}
