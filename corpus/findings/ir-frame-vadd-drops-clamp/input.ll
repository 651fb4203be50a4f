; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s

define i32 @f6089(i32 %a) {
  %v1 = alloca [4 x i32], align 8, addrspace(5)
  %v2 = ptrtoint ptr addrspace(5) %v1 to i32
  %v3 = call i32 @llvm.uadd.sat.i32(i32 %a, i32 %v2)
  ret i32 %v3
}

declare i32 @llvm.uadd.sat.i32(i32, i32)
