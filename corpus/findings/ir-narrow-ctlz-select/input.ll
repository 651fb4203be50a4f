; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -O2 < %s

define i8 @f(i8 %a) {
  %v1 = call i8 @llvm.ctlz.i8(i8 %a, i1 false)
  %v2 = icmp ne i8 %a, 0
  %v3 = select i1 %v2, i8 %v1, i8 -1
  ret i8 %v3
}

declare i8 @llvm.ctlz.i8(i8, i1)
