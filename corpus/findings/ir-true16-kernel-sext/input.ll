; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel -global-isel-abort=2 -O2 < %s

define amdgpu_kernel void @f(<2 x i16> %a, ptr addrspace(1) %b) {
  %v1 = sext <2 x i16> %a to <2 x i32>
  store <2 x i32> %v1, ptr addrspace(1) %b, align 8
  ret void
}
