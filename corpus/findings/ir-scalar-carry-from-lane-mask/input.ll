; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O2 < %s

define i16 @f(i16 inreg %a, float inreg %b, i16 inreg %c) {
  %v1 = icmp ule i16 %a, 1
  %v2 = fcmp olt float 1.0, %b
  %v3 = add i1 %v1, %v2
  %v4 = zext i1 %v3 to i16
  %v5 = call { i16, i1 } @llvm.ssub.with.overflow.i16(i16 %c, i16 %v4)
  %v6 = extractvalue { i16, i1 } %v5, 0
  ret i16 %v6
}

declare { i16, i1 } @llvm.ssub.with.overflow.i16(i16, i16)
