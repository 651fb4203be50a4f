; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -O2 -global-isel < %s

define i32 @f(i32 %a, i32 %b, i32 %c, i32 %d, i1 %e) {
bb0:
  %v1 = call i32 @llvm.amdgcn.permlane16.var(i32 %b, i32 %a, i32 %c, i1 false, i1 false)
  br i1 %e, label %bb2, label %bb1
bb1:
  br label %bb2
bb2:
  %v4 = phi i32 [ %d, %bb0 ], [ %v1, %bb1 ]
  ret i32 %v4
}

declare i32 @llvm.amdgcn.permlane16.var(i32, i32, i32, i1, i1)
