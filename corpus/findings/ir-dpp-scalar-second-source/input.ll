; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 < %s

define i32 @f(i32 %a, i32 inreg %b, i32 %c, i32 %d) {
  %v1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %d, i32 %a, i32 1, i32 15, i32 15, i1 true)
  %v2 = add i32 %v1, %b
  %v3 = add i32 %v2, %c
  ret i32 %v3
}

declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
