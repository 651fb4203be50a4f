; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -global-isel -O2 < %s

define <2 x i16> @f(ptr addrspace(1) %p, <2 x i16> %v) {
  %x = load volatile i16, ptr addrspace(1) %p
  %r = insertelement <2 x i16> %v, i16 %x, i32 0
  ret <2 x i16> %r
}
