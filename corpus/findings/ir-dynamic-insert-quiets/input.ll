; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O2 < %s

define <4 x i32> @f(<4 x i32> %a, i32 %n) {
  %v = bitcast <4 x i32> %a to <8 x half>
  %w = insertelement <8 x half> %v, half 1.0, i32 %n
  %r = bitcast <8 x half> %w to <4 x i32>
  ret <4 x i32> %r
}
