; c + (a & 0xffffff) * (b & 0xffffff). llc 22 compiles it rightly in 32 bits, and drops the masks in 64.
;
;   waveproof prove examples/mad24.ll --mcpu gfx900
target triple = "amdgcn-amd-amdhsa"

define i32 @narrow(i32 %a, i32 %b, i32 %c) {
  %x = and i32 %a, 16777215
  %y = and i32 %b, 16777215
  %product = mul i32 %x, %y
  %sum = add i32 %product, %c
  ret i32 %sum
}

define i64 @wide(i32 %a, i32 %b, i64 %c) {
  %x = and i32 %a, 16777215
  %y = and i32 %b, 16777215
  %x64 = zext i32 %x to i64
  %y64 = zext i32 %y to i64
  %product = mul i64 %x64, %y64
  %sum = add i64 %product, %c
  ret i64 %sum
}
