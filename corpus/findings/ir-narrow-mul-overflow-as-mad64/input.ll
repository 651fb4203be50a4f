; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O0 < %s

define i1 @f4310(i16 %a) {
  %v1 = call { i16, i1 } @llvm.smul.with.overflow.i16(i16 -1, i16 %a)
  %v2 = extractvalue { i16, i1 } %v1, 1
  ret i1 %v2
}

declare { i16, i1 } @llvm.smul.with.overflow.i16(i16, i16)
