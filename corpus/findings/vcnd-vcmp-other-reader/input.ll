; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define void @f(i32 inreg %a, ptr addrspace(1) %b, i1 %c, i32 %d) {
bb0:
  %v1 = icmp ne i32 %a, 0
  %v2 = zext i1 %v1 to i32
  store i32 %v2, ptr addrspace(1) %b
  br i1 %c, label %bb1, label %bb3
bb1:
  %v5 = zext i1 %v1 to i32
  %v6 = call i64 @llvm.amdgcn.icmp.i64.i32(i32 %v5, i32 1, i32 33)
  store i64 %v6, ptr addrspace(1) %b
  br i1 %v1, label %bb2, label %bb3
bb2:
  store i32 %d, ptr addrspace(1) %b
  br label %bb3
bb3:
  ret void
}

declare i64 @llvm.amdgcn.icmp.i64.i32(i32, i32, i32)
