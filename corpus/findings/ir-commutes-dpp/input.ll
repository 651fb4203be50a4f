; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -O3 < %s

define i64 @f(i64 %a) {
  %v1 = call i64 @llvm.amdgcn.update.dpp.i64(i64 %a, i64 0, i32 258, i32 15, i32 15, i1 true)
  %v2 = add i64 %v1, %a
  ret i64 %v2
}

declare i64 @llvm.amdgcn.update.dpp.i64(i64, i64, i32, i32, i32, i1)
