; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define i32 @f(i32 %x, i32 %y) {
  %a = ashr i32 %x, 16
  %b = shl i32 %y, 16
  %r = or i32 %a, %b
  ret i32 %r
}
