; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 < %s

define i64 @f5969(i64 %a) {
  %v1 = call i64 @llvm.bswap.i64(i64 %a)
  ret i64 %v1
}

declare i64 @llvm.bswap.i64(i64)
