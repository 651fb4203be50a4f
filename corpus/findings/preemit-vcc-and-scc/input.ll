; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define i64 @f(i64 inreg %a, i64 %b) {
bb0:
  %v1 = icmp uge i64 %a, -9223372036854775807
  %v2 = select i1 %v1, i64 %a, i64 -6156566169390319863
  br i1 %v1, label %bb2, label %bb1
bb1:
  br label %bb2
bb2:
  %v5 = phi i64 [ %b, %bb0 ], [ %v2, %bb1 ]
  ret i64 %v5
}
