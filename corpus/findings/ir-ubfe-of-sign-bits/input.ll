; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O2 < %s

define i32 @f(i32 %a) {
  %v1 = call i32 @llvm.amdgcn.ubfe.i32(i32 %a, i32 0, i32 31)
  ret i32 %v1
}

declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
