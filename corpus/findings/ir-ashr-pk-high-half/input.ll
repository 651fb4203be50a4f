; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -global-isel -global-isel-abort=2 -O2 < %s

define i32 @f951(i32 %a, i32 %b, i32 %c) {
  %v1 = ashr i32 %a, %b
  %v2 = call i32 @llvm.smax.i32(i32 %v1, i32 0)
  %v3 = call i32 @llvm.smin.i32(i32 %v2, i32 255)
  %v4 = shl i32 %v3, 8
  %v5 = ashr i32 %c, %b
  %v6 = call i32 @llvm.smax.i32(i32 %v5, i32 0)
  %v7 = call i32 @llvm.smin.i32(i32 %v6, i32 255)
  %v8 = or i32 %v4, %v7
  ret i32 %v8
}

declare i32 @llvm.smax.i32(i32, i32)
declare i32 @llvm.smin.i32(i32, i32)
