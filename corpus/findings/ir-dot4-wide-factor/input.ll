; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 -O2 < %s

define i32 @f(i32 %a, i32 %b, i32 %c, i32 %d, i32 %z) {
  %x0 = and i32 %a, 511
  %x1 = and i32 %b, 255
  %y0 = and i32 %c, 255
  %y1 = and i32 %d, 255
  %p = mul i32 %x0, %y0
  %q = mul i32 %x1, %y1
  %s = add i32 %p, %z
  %r = add i32 %q, %s
  ret i32 %r
}
