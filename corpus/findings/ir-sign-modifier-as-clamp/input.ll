; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -global-isel < %s

define half @f(half %a) {
  %v1 = fneg half %a
  %v2 = bitcast half %v1 to i16
  %v3 = sitofp i16 %v2 to half
  ret half %v3
}
