; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O1 < %s

define i16 @f16612(i16 %a, i16 %b, i16 %c) {
  %v1 = xor i16 %a, %b
  %v2 = xor i16 %v1, %c
  %v3 = and i16 %v2, %b
  %v4 = xor i16 %v3, %v2
  ret i16 %v4
}
