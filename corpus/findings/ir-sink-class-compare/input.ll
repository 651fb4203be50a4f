; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -O2 -global-isel < %s

define i32 @f(half %a, i32 %b, i1 %c, i1 inreg %d) {
bb0:
  %v1 = call i1 @llvm.is.fpclass.f16(half %a, i32 353)
  %v2 = and i1 %v1, %d
  %v3 = call i32 @llvm.amdgcn.ballot.i32(i1 %v2)
  br i1 %c, label %bb1, label %bb2
bb1:
  br label %bb2
bb2:
  %v6 = phi i32 [ %b, %bb0 ], [ %v3, %bb1 ]
  ret i32 %v6
}

declare i1 @llvm.is.fpclass.f16(half, i32)
declare i32 @llvm.amdgcn.ballot.i32(i1)
