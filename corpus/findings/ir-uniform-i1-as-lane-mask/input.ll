; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=-real-true16 -global-isel -global-isel-abort=2 -O2 < %s

define i1 @f(i32 inreg %a, i1 inreg %b) {
  %v1 = icmp sle i32 %a, -258389485
  %v2 = select i1 %b, i1 %v1, i1 false
  ret i1 %v2
}
