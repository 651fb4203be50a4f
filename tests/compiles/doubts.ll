; Which differences from the IR may be refuted, and which cache bits and reservations are held against it.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx1250
; llc: -mcpu=gfx600
; llc: -mcpu=gfx803 -mattr=+unaligned-access-mode
; llc: -mcpu=gfx902 -amdgpu-lower-module-lds-strategy=table

; proved
; unknown: other cache bits
;   source: i32 0, i32 2) => i32 0, i32 0)
;   source: i32 %at, i32 0, => i32 %same, i32 0,
define void @bits_at_other_term(ptr addrspace(8) inreg %b, i32 %x, float %v, i32 %k) {
  %or = or i32 %x, %k
  %and = and i32 %x, %k
  %at = sub i32 %or, %and
  %same = xor i32 %x, %k
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %v, ptr addrspace(8) %b, i32 %at, i32 0, i32 2)
  ret void
}

; proved
; unknown: other cache bits
;   source: i32 0, i32 0, i32 2) => i32 0, i32 0, i32 0)
define void @bits_of_neighbour(ptr addrspace(8) inreg %b, float %v) {
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %v, ptr addrspace(8) %b, i32 0, i32 0, i32 2)
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %v, ptr addrspace(8) %b, i32 32, i32 0, i32 2)
  ret void
}

; proved on gfx1250
; unknown on gfx900: may not be enough
define void @remote_system(ptr addrspace(1) %p, i32 %v) {
  %old = atomicrmw or ptr addrspace(1) %p, i32 %v monotonic
  ret void
}

; proved on gfx803 gfx900
;   ir: align 4 => align 1
; unknown on gfx600: misaligned
;   ir: align 4 => align 1
define void @global_at_any_address(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p, align 4
  ret void
}

; proved on gfx902
; unknown on gfx902: too little LDS
;   ir: [8 x i32] => [9 x i32]
@shared = addrspace(3) global [8 x i32] poison
define void @callee() noinline {
  store volatile i32 1, ptr addrspace(3) @shared
  ret void
}
define amdgpu_kernel void @of_callee() {
  call void @callee()
  ret void
}

; unknown: dead for a part
;   source: i32 5 => i32 6
define void @lifetime_in_loop(ptr addrspace(1) %p, i32 inreg %n) {
entry:
  %a = alloca i32, addrspace(5)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
  store volatile i32 5, ptr addrspace(5) %a
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %a)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; proved
; refuted
;   source: i32 2, ptr => i32 3, ptr
@first = addrspace(1) global [4 x i32] zeroinitializer
@second = addrspace(1) global [4 x i32] zeroinitializer
define void @two_variables() {
  store i32 1, ptr addrspace(1) @first
  store i32 2, ptr addrspace(1) @second
  ret void
}

; proved
; refuted
;   source: i32 2, ptr => i32 3, ptr
@far = addrspace(1) global i32 0
@near = addrspace(3) global i32 poison
define amdgpu_kernel void @two_spaces() {
  store i32 1, ptr addrspace(1) @far
  store i32 2, ptr addrspace(3) @near
  ret void
}

; proved
define float @flag_of_scalar(float inreg %a, float %b) {
  %sum = fadd nsz float %a, 0.0
  %v = fmul float %sum, %b
  ret float %v
}

; proved
; proved
;   both: load atomic volatile => load atomic
define i32 @volatile_atomic(ptr addrspace(1) %p) {
  %v = load atomic volatile i32, ptr addrspace(1) %p syncscope("wavefront") monotonic, align 4
  ret i32 %v
}
