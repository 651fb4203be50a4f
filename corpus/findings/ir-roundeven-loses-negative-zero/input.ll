; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx600 -O2 < %s

define double @f(double %x) {
  %r = call double @llvm.roundeven.f64(double %x)
  ret double %r
}

declare double @llvm.roundeven.f64(double)
