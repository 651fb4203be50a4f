; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -global-isel < %s

define void @f(ptr addrspace(1) %p) {
  %r = call i32 @llvm.amdgcn.global.atomic.csub(ptr addrspace(1) %p, i32 1)
  ret void
}

declare i32 @llvm.amdgcn.global.atomic.csub(ptr addrspace(1), i32)
