; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -O2 < %s

define ptr addrspace(5) @f(ptr addrspace(5) inreg %a, i1 inreg %b) {
  %v1 = alloca [4 x i32], align 4, addrspace(5)
  %v2 = select i1 %b, ptr addrspace(5) %v1, ptr addrspace(5) %a
  ret ptr addrspace(5) %v2
}
