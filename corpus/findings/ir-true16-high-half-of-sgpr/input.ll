; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel -global-isel-abort=2 -O2 < %s

define <2 x i1> @f(<2 x half> inreg %a, <2 x half> %b) {
  %v1 = fcmp olt <2 x half> %a, %b
  ret <2 x i1> %v1
}
