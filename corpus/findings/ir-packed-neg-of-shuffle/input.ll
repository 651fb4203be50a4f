; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -O2 -global-isel -global-isel-abort=2 < %s

define <2 x half> @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
  %v1 = fneg <2 x half> %b
  %v2 = shufflevector <2 x half> %v1, <2 x half> %c, <2 x i32> zeroinitializer
  %v3 = fneg <2 x half> %v2
  %v4 = fadd <2 x half> %a, %v3
  ret <2 x half> %v4
}
