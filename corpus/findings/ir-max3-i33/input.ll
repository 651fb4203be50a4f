; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -global-isel < %s

define i33 @f(i33 %a, i33 %b) {
  %v1 = call i33 @llvm.smax.i33(i33 %a, i33 %b)
  ret i33 %v1
}

declare i33 @llvm.smax.i33(i33, i33)
