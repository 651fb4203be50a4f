; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -global-isel -global-isel-abort=2 -O2 < %s

define float @f(float %a, i16 %b) {
  %v1 = sext i16 %b to i32
  %v2 = bitcast i32 %v1 to float
  %v3 = fadd float %v2, %a
  ret float %v3
}
