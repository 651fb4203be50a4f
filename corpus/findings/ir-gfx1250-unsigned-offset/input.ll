; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O2 < %s

define void @f(ptr addrspace(1) inreg %b, i32 %c, i32 %e) {
  %o = zext i32 %c to i64
  %p = getelementptr i8, ptr addrspace(1) %b, i64 %o
  store i32 %e, ptr addrspace(1) %p
  ret void
}
