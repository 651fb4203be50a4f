; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 < %s

define i32 @f(i32 %a, i1 %b, i32 %c) {
bb0:
  %v1 = call i32 @llvm.amdgcn.mov.dpp8.i32(i32 %a, i32 0)
  br i1 %b, label %bb1, label %bb2
bb1:
  store volatile i32 %v1, ptr addrspace(3) null
  br label %bb2
bb2:
  ret i32 %c
}

declare i32 @llvm.amdgcn.mov.dpp8.i32(i32, i32)
