; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -global-isel < %s

define i32 @f(i32 inreg %a, i32 inreg %b, i32 inreg %c, i32 %d) {
  %v1 = and i32 %a, 4
  %v2 = icmp ne i32 %v1, 0
  %v3 = select i1 %v2, i32 %b, i32 %c
  %v4 = icmp eq i32 %v1, 0
  %v5 = select i1 %v4, i32 %v3, i32 %d
  ret i32 %v5
}
