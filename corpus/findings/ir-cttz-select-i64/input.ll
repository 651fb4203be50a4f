; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O1 < %s

define i64 @f(i64 %a) {
  %v1 = icmp eq i64 %a, 0
  %v2 = call i64 @llvm.cttz.i64(i64 %a, i1 true)
  %v3 = select i1 %v1, i64 -1, i64 %v2
  ret i64 %v3
}

declare i64 @llvm.cttz.i64(i64, i1)
