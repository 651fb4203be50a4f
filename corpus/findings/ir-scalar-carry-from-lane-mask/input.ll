; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O3 < %s

define i32 @f5892(i32 inreg %a, half inreg %b, half inreg %c, i32 inreg %d, i32 inreg %e) {
  %v1 = icmp sge i32 %d, %a
  %v2 = fcmp ule half %b, %c
  %v3 = add i1 %v1, %v2
  %v4 = zext i1 %v3 to i32
  %v5 = add i32 %e, %v4
  ret i32 %v5
}
