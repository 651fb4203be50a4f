; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel -O0 < %s

define { i64, ptr addrspace(5) } @f(i64 %a, i64 %b, i1 %c, i1 %d, i1 %e, i1 %f, ptr addrspace(5) %g, ptr addrspace(5) %h) {
bb0:
  br label %bb1
bb1:
  %v2 = add i64 %a, %b
  %v3 = add i1 %e, %f
  %v4 = add i1 %c, %d
  br i1 %v4, label %bb1, label %bb2
bb2:
  %v6 = select i1 %v3, ptr addrspace(5) %h, ptr addrspace(5) %g
  %v7 = insertvalue { i64, ptr addrspace(5) } poison, i64 %v2, 0
  %v8 = insertvalue { i64, ptr addrspace(5) } %v7, ptr addrspace(5) %v6, 1
  ret { i64, ptr addrspace(5) } %v8
}
