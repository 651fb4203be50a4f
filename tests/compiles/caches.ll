; Scalar loads, cache bits and fences.
; llc: -mcpu=gfx900 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx942
; llc: -mcpu=gfx1030
; llc: -mcpu=gfx1100
; llc: -mcpu=gfx1200 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx90a -mattr=+tgsplit

declare void @callee()
!0 = distinct !{!0, !1}
!1 = distinct !{!1}

; Each of these has a scalar load, and one more step before it.
; proved
; proved
;   both: %step = add i32 0, 0 => call void @llvm.amdgcn.s.barrier()
; refuted: goes wrong
;   both: %step = add i32 0, 0 => store i32 1, ptr addrspace(1) %q
; refuted: goes wrong
;   both: %step = add i32 0, 0 => store i32 1, ptr addrspace(1) %q\ncall void @llvm.amdgcn.s.barrier()
; proved
;   both: %step = add i32 0, 0 => store i32 1, ptr addrspace(3) null\ncall void @llvm.amdgcn.s.barrier()
; proved
;   both: %step = add i32 0, 0 => store i32 1, ptr addrspace(1) %q\ncall void @llvm.amdgcn.s.barrier()
;   both: inreg %p => inreg noalias %p
; proved
;   both: ret float => store i32 1, ptr addrspace(1) %q\ncall void @llvm.amdgcn.s.barrier()\nret float
; unknown: an old value
;   both: %step = add i32 0, 0 => call void asm sideeffect "", "~{memory}"()
; proved
;   both: %step = add i32 0, 0 => call void asm sideeffect "", "~{memory}"()
;   both: inreg %p => inreg noalias %p
; unknown: an old value
;   both: %step = add i32 0, 0 => call void asm sideeffect "", "s,~{memory}"(ptr addrspace(1) %p)
;   both: inreg %p => inreg noalias %p
; proved
;   both: ret float => call void asm sideeffect "", "~{memory}"()\nret float
; unknown: an old value
;   both: %step = add i32 0, 0 => load atomic i32, ptr addrspace(1) %q acquire, align 4
; proved
;   both: %step = add i32 0, 0 => load atomic i32, ptr addrspace(1) %q monotonic, align 4
; proved
;   both: %step = add i32 0, 0 => load atomic i32, ptr addrspace(1) %q acquire, align 4
;   both: inreg %p => inreg noalias %p
; proved
;   both: %step = add i32 0, 0 => atomicrmw xchg ptr addrspace(3) null, i32 1 acquire
; unknown: an old value
;   both: %step = add i32 0, 0 => atomicrmw xchg ptr addrspace(1) %q, i32 1 acquire, !alias.scope !{!0}
;   both: align 4, !amd => align 4, !noalias !{!0}, !amd
; proved
;   both: %step = add i32 0, 0 => atomicrmw xchg ptr addrspace(1) %q, i32 1 syncscope("workgroup") acquire, !alias.scope !{!0}
;   both: align 4, !amd => align 4, !noalias !{!0}, !amd
; unknown: an old value
;   both: %step = add i32 0, 0 => call void @llvm.amdgcn.image.store.1d.f32.i32(float 2.0, i32 1, i32 0, <8 x i32> %image, i32 0, i32 0)
; proved
;   both: %step = add i32 0, 0 => call void @llvm.amdgcn.image.store.1d.f32.i32(float 2.0, i32 1, i32 0, <8 x i32> %image, i32 0, i32 0)
;   both: inreg %p => inreg noalias %p
; proved
;   both: %step = add i32 0, 0 => call void @llvm.amdgcn.s.sleep(i32 1)
; refuted: goes wrong
;   ir: align 4 => align 2
define amdgpu_cs float @scalar(<8 x i32> inreg %image, ptr addrspace(1) inreg %p, ptr addrspace(1) inreg %q) {
  %step = add i32 0, 0
  %x = load float, ptr addrspace(1) %p, align 4, !amdgpu.noclobber !{}
  ret float %x
}

; unknown on gfx942: an old value
; proved on gfx942
;   both: call void @callee() =>
;   both: ret void => call void @callee()\nret void
; proved on gfx942
;   both: addrspace(1) => addrspace(4)
define amdgpu_kernel void @after_call(ptr addrspace(1) %p) {
  call void @callee()
  %x = load i32, ptr addrspace(1) %p, !amdgpu.noclobber !{}
  store i32 %x, ptr addrspace(3) null
  ret void
}

; proved on gfx900 gfx942 gfx1200
; unknown: served by a cache
;   code: $vgpr0_vgpr1, 0, 1, => $vgpr0_vgpr1, 0, 0,
; unknown on gfx942: served by a cache
;   code: $vgpr0_vgpr1, 0, 17, => $vgpr0_vgpr1, 0, 1,
; unknown on gfx1200: served by a cache
;   code: $vgpr0_vgpr1, 0, 24, => $vgpr0_vgpr1, 0, 16,
; proved
;   both: (1) => (3)
define i32 @volatile(ptr addrspace(1) %p) {
  %x = load volatile i32, ptr addrspace(1) %p
  ret i32 %x
}

; proved on gfx900 gfx1200
; unknown on gfx1200: other cache bits
;   code: $vgpr0_vgpr1, 0, 0, => $vgpr0_vgpr1, 0, 3,
; proved
;   code: $vgpr0_vgpr1, 0, 0, => $vgpr0_vgpr1, 0, 3,
; proved on gfx1200
;   both: align 4 => align 4, !amdgpu.last.use !{}
define i32 @last_use(ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p, align 4
  ret i32 %x
}

; proved on gfx1200
; unknown on gfx1200: whether it has a result
;   code: , 0, 24, => , 0, 25,
; unknown on gfx1200: other cache bits
;   code: , 0, 24, => , 0, 28,
; unknown on gfx900 gfx1200: may not be enough
;   ir: , !amdgpu.no.remote.memory !{} =>
; proved on gfx942 gfx1200
;   both: monotonic, !amdgpu.no.remote.memory !{} => syncscope("agent") monotonic
; unknown: may not be enough
;   both: monotonic => syncscope("agent") monotonic
;   ir: , !amdgpu.no.remote.memory !{} =>
; unknown on gfx942: may not be enough
;   both: i32 => float
;   both: xor => fadd
define i32 @update(i32 %kept, ptr addrspace(1) %p) {
  atomicrmw xor ptr addrspace(1) %p, i32 %kept monotonic, !amdgpu.no.remote.memory !{}
  ret i32 %kept
}

; proved
; proved
;   source: i32 1) => i32 3)
; unknown: other cache bits
;   source: i32 1) => i32 2)
; proved
;   both: i32 1) => i32 8)
; unknown
;   ir: i32 1) => i32 9)
; proved on gfx1200
;   both: i32 1) => i32 3)
; unknown: other cache bits
;   source: i32 1) => i32 0)
;   source: i32 %at, i32 0 => i32 %same, i32 0
define amdgpu_cs float @asked_for(<4 x i32> inreg %buffer, i32 %at) {
  %high = and i32 %at, -256
  %low = and i32 %at, 255
  %same = add i32 %high, %low
  %x = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 %at, i32 0, i32 1)
  ret float %x
}

; Another access to the same bytes does not stand in for the one that asks for the bits.
; proved
; unknown: other cache bits
;   source: i32 1) => i32 0)
; unknown: other cache bits
;   source: i32 1) => i32 0)
;   source: i32 0, i32 0, i32 0) ; First => i32 0, i32 0, i32 1)
; proved
;   both: call void @llvm.amdgcn.s.barrier() =>
; unknown: other cache bits
;   both: call void @llvm.amdgcn.s.barrier() =>
;   source: i32 1) => i32 0)
define amdgpu_cs <2 x float> @asked_for_once(<4 x i32> inreg %buffer) {
  %x = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 0, i32 0, i32 0) ; First
  call void @llvm.amdgcn.s.barrier()
  %y = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 0, i32 0, i32 1)
  %low = insertelement <2 x float> poison, float %x, i32 0
  %both = insertelement <2 x float> %low, float %y, i32 1
  ret <2 x float> %both
}

; proved on gfx
; unknown on gfx1030 gfx1100 gfx1200: in flight at a barrier
;   source: fence syncscope("workgroup") release =>
; proved on gfx1030
;   both: fence syncscope("workgroup") release =>
; proved on gfx1030
;   both: ret void => fence syncscope("workgroup") acquire\nret void
; unknown: does not show
;   both: call void @llvm.amdgcn.s.barrier() =>
; unknown: does not show
;   both: release => release\nstore i32 2, ptr addrspace(3) null
; unknown: does not show
;   both: release => release\ncall void asm sideeffect "", ""()
; unknown: does not show
;   both: release => release\ncall void @llvm.amdgcn.s.sleep(i32 1)
; proved
;   both: release => release\n%unused = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
define amdgpu_kernel void @barrier(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  ret void
}

; proved
; unknown: in two halves
;   code: DS_READ_B64_gfx9 killed renamable $vgpr0, 0, 0, => DS_READ2_B32_gfx9 $vgpr0, 0, 1, 0,
define i64 @whole(ptr addrspace(3) %p) {
  %x = load atomic i64, ptr addrspace(3) %p unordered, align 8
  ret i64 %x
}

; The bits go with their path.
; proved
; unknown: cache bits
;   source: label %then, label %else => label %else, label %then
;   source: icmp eq => icmp ne
;   source: 0, i32 1) => 0, i32 4)
;   source: 0, i32 2) => 0, i32 1)
;   source: 0, i32 4) => 0, i32 2)
define amdgpu_cs void @asked_for_on_a_path(<4 x i32> inreg %buffer, i32 inreg %a) {
  %c = icmp eq i32 %a, 0
  br i1 %c, label %then, label %else
then:
  call void @llvm.amdgcn.raw.buffer.store.f32(float 1.0, <4 x i32> %buffer, i32 0, i32 0, i32 1)
  ret void
else:
  call void @llvm.amdgcn.raw.buffer.store.f32(float 2.0, <4 x i32> %buffer, i32 0, i32 0, i32 2)
  ret void
}
