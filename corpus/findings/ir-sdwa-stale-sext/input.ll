; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -global-isel -global-isel-abort=2 -O2 < %s

define <2 x i16> @f1777(<2 x i24> %a) {
  %v1 = ashr <2 x i24> %a, <i24 16, i24 16>
  %v2 = trunc <2 x i24> %v1 to <2 x i16>
  ret <2 x i16> %v2
}
