; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -global-isel -global-isel-abort=2 -O3 < %s

define float @f(float inreg %a, i1 %b) {
bb0:
  br i1 %b, label %bb1, label %bb2
bb1:
  br label %bb2
bb2:
  %v3 = phi float [ 65504.0, %bb0 ], [ %a, %bb1 ]
  ret float %v3
}
