; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O2 < %s

define void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %n) {
  %v = load <8 x half>, ptr addrspace(1) %p
  %r = insertelement <8 x half> %v, half 1.0, i32 %n
  store <8 x half> %r, ptr addrspace(1) %q
  ret void
}
