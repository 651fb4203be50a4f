; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 -O3 < %s

define float @f(i16 %a, i16 %b) {
  %v1 = bitcast i16 %b to half
  %v2 = bitcast i16 %a to half
  %v3 = fadd half %v1, %v2
  %v4 = fpext half %v3 to float
  ret float %v4
}
