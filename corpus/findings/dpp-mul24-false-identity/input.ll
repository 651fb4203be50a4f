; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define i32 @f(i32 %a, i32 %b) {
  %v1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 1, i32 %a, i32 257, i32 1, i32 5, i1 false)
  %v2 = call i32 @llvm.amdgcn.mul.u24.i32(i32 %v1, i32 %b)
  ret i32 %v2
}

declare i32 @llvm.amdgcn.mul.u24.i32(i32, i32)
declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
