; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O1 < %s

define i64 @f620(i64 inreg %a) {
  %v1 = alloca [8 x i64], align 4, addrspace(5)
  %v2 = ptrtoint ptr addrspace(5) %v1 to i32
  %v3 = sext i32 %v2 to i64
  %v4 = add i64 %v3, %a
  ret i64 %v4
}
