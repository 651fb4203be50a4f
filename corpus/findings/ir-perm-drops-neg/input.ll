; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -global-isel -global-isel-abort=2 -O2 < %s

define i32 @f18537(i32 %a, float %b) {
  %v1 = fneg float %b
  %v2 = bitcast float %v1 to i32
  %v3 = call i32 @llvm.amdgcn.perm(i32 %v2, i32 %a, i32 50595584)
  ret i32 %v3
}

declare i32 @llvm.amdgcn.perm(i32, i32, i32)
