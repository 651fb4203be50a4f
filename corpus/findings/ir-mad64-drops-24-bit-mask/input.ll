; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -O2 < %s

define i64 @f(i64 %a, i64 %b) {
  %v1 = and i64 %a, 16777215
  %v2 = mul i64 %v1, 4
  %v3 = add i64 %v2, %b
  ret i64 %v3
}
