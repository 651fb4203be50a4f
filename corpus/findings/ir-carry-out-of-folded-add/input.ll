; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O1 < %s

define i1 @f(i32 %a, i32 %b, i32 %c, i32 %d) {
  %v1 = add i32 %c, %d
  %v2 = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %a, i32 %b)
  %v3 = extractvalue { i32, i1 } %v2, 1
  %v4 = zext i1 %v3 to i32
  %v5 = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %v1, i32 %v4)
  %v6 = extractvalue { i32, i1 } %v5, 1
  ret i1 %v6
}

declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)
