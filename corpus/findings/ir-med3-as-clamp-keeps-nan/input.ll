; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 < %s

define float @f(float %x) "amdgpu-dx10-clamp"="false" {
  %r = call float @llvm.amdgcn.fmed3.f32(float 0.0, float 1.0, float 0x7FF8000000000000)
  ret float %r
}

declare float @llvm.amdgcn.fmed3.f32(float, float, float)
