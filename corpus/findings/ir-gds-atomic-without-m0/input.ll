; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -O2 < %s

define i32 @f(ptr addrspace(2) %a, i32 %b) "amdgpu-gds-size"="4096" {
  %v1 = atomicrmw add ptr addrspace(2) %a, i32 %b monotonic
  ret i32 %v1
}
