; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define i64 @f(float %a, float %b) {
  %c = fcmp one float %a, %b
  %m = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  ret i64 %m
}

declare i64 @llvm.amdgcn.ballot.i64(i1)
