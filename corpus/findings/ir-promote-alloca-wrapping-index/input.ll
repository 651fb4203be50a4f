; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -O2 < %s

define <2 x float> @f(<2 x float> %a, i32 inreg %b) {
  %v1 = alloca [4 x <2 x float>], align 16, addrspace(5)
  %v2 = getelementptr <2 x float>, ptr addrspace(5) %v1, i32 %b
  store <2 x float> %a, ptr addrspace(5) %v2, align 4
  %v4 = load <2 x float>, ptr addrspace(5) %v2, align 4
  ret <2 x float> %v4
}
