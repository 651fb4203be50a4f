; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel -global-isel-abort=2 < %s

define half @f(i16 %a) {
  %v1 = ashr i16 %a, 8
  %v2 = zext i16 %v1 to i32
  %v3 = uitofp i32 %v2 to half
  ret half %v3
}
