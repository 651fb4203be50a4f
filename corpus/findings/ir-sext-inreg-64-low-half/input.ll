; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -global-isel-abort=2 -O2 < %s

define i1 @f(i48 %a, i48 %b) {
  %v1 = icmp slt i48 %a, %b
  ret i1 %v1
}
