; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 -O2 < %s

define i32 @f(i8 %a, i8 %b, i8 %c, i8 %d, i32 %z) {
  %x0 = zext i8 %a to i32
  %x1 = zext i8 %b to i32
  %y0 = zext i8 %c to i32
  %y1 = zext i8 %d to i32
  %p = mul i32 %x0, %y0
  %q = mul i32 %x1, %y1
  %s = xor i32 %p, %z
  %r = add i32 %q, %s
  ret i32 %r
}
