; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -global-isel -O0 < %s

define i16 @f(i64 %a) {
  %v1 = call i64 @llvm.smin.i64(i64 %a, i64 10)
  %v2 = call i64 @llvm.smax.i64(i64 %v1, i64 22)
  %v3 = trunc i64 %v2 to i16
  ret i16 %v3
}

declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.smin.i64(i64, i64)
