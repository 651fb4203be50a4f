; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O2 < %s

define float @f(float %a, float %b) {
  %v1 = call float @llvm.amdgcn.fmul.legacy(float %a, float %b)
  %v2 = fneg float %v1
  ret float %v2
}

declare float @llvm.amdgcn.fmul.legacy(float, float)
