; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O2 < %s

define i16 @f(i16 inreg %a, i8 inreg %b, i8 inreg %c, i16 inreg %d) {
  %v1 = trunc i16 %a to i8
  %v2 = sext i8 %v1 to i16
  %v3 = trunc i16 %a to i8
  %v4 = sext i8 %v3 to i16
  %v5 = mul i16 %v2, %v4
  %v6 = zext i8 %b to i16
  %v7 = sext i8 %c to i16
  %v8 = mul i16 %v6, %v7
  %v9 = add i16 %v8, %d
  %v10 = add i16 %v5, %v9
  ret i16 %v10
}
