; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -O3 < %s

define i32 @f(i32 %a) {
  %v1 = call i32 @llvm.usub.sat.i32(i32 %a, i32 255)
  ret i32 %v1
}

declare i32 @llvm.usub.sat.i32(i32, i32)
