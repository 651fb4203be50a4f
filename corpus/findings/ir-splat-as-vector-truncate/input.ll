; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -global-isel -global-isel-abort=2 -O2 < %s

define <4 x i16> @f(<4 x i16> %a, i32 %b, i16 %c, <4 x i16> %d) {
  %v1 = insertelement <4 x i16> %a, i16 %c, i32 %b
  %v2 = extractelement <4 x i16> %v1, i32 0
  %v3 = insertelement <4 x i16> poison, i16 %v2, i32 0
  %v4 = shufflevector <4 x i16> %v3, <4 x i16> %d, <4 x i32> zeroinitializer
  ret <4 x i16> %v4
}
