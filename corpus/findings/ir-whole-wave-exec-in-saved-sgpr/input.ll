; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 < %s

define amdgpu_gfx_whole_wave i32 @f(i1 %a, i32 %b) {
  %v1 = call amdgpu_gfx i32 @g(i32 %b)
  ret i32 %v1
}

declare amdgpu_gfx i32 @g(i32)
