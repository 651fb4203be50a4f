; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O0 < %s

define i1 @f(i1 %a) {
bb0:
  br i1 %a, label %bb2, label %bb1
bb1:
  br label %bb2
bb2:
  ret i1 %a
}
