; Each function against its own code, and against that of a function which differs a little.
; llc: -mcpu=gfx900

declare void @use(ptr addrspace(5))

; bounded
; refuted
;   source: %wide = sext i32 %i to => %short = and i32 %i, 16777215\n%wide = sext i32 %short to
;   source: %i, 64 => %i, 16777280
define amdgpu_kernel void @strided(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %any = icmp slt i32 %id, %n
  br i1 %any, label %loop, label %end
loop:
  %i = phi i32 [ %id, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %wide = sext i32 %i to i64
  %at = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %wide
  %x = load i32, ptr addrspace(1) %at
  %more = xor i32 %sum, %x
  %next = add nsw i32 %i, 64
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  %result = phi i32 [ 0, %entry ], [ %more, %loop ]
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %to
  ret void
}

; bounded
; This is wrong only on states on which the loop outlasts the bound.
; refuted
;   source: store volatile i32 %n => %short = and i32 %n, 16777215\nstore volatile i32 %short
define void @long_loop(ptr addrspace(1) %p, i32 inreg %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %n, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

; bounded
; refuted
;   source: slt => ult
define void @exit_test(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

; proved
; unknown: an old value
;   source: addrspace(1) => addrspace(4)
define i32 @caller_may_have_stored(ptr addrspace(1) inreg %p) {
  %x = load i32, ptr addrspace(1) %p
  ret i32 %x
}

; proved
; unknown: another base
;   source: getelementptr => getelementptr inbounds
define i32 @flat_offset(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 16
  %x = load i32, ptr %q
  ret i32 %x
}

; proved
; unknown: less aligned
;   source: align 64 => align 4
define void @alignment() {
  %slot = alloca i32, align 64, addrspace(5)
  call void @use(ptr addrspace(5) %slot)
  ret void
}

; proved
; unknown
;   source: i32 undef => i32 1
;   source: freeze i32 %x => select i1 %c, i32 %a, i32 2
;   source: poison, i32 %y => poison, i32 %x
define <2 x i32> @frozen(i1 %c, i32 %a) {
  %x = select i1 %c, i32 %a, i32 undef
  %y = freeze i32 %x
  %low = insertelement <2 x i32> poison, i32 %y, i32 0
  %both = insertelement <2 x i32> %low, i32 %y, i32 1
  ret <2 x i32> %both
}

; proved
; refuted
;   source: false => true
define i32 @smallest(i32 %x) {
  %size = call i32 @llvm.abs.i32(i32 %x, i1 false)
  %y = call i32 @llvm.smax.i32(i32 %size, i32 -35)
  ret i32 %y
}

; proved
; refuted
;   source: (i32 %x, i32 %y) => (i32 %y, i32 %x)
@small = internal addrspace(3) global [4 x i32] poison
@large = internal addrspace(3) global [16 x i32] poison
define amdgpu_kernel void @variables(i32 %x, i32 %y) {
  store i32 %x, ptr addrspace(3) @small
  store i32 %y, ptr addrspace(3) @large
  call void @llvm.amdgcn.s.barrier()
  ret void
}

; proved
; unknown: other flags, constraints or fixed registers
;   source: {v2} => {v4}
define void @fixed_register(i32 %x) {
  call void asm sideeffect "v_mov_b32 v3, v2", "{v2},~{v3}"(i32 %x)
  ret void
}

; proved
; unknown
;   source: "s" => "v"
define void @bank(i32 inreg %x) {
  call void asm sideeffect "s_sleep $0", "s"(i32 %x)
  ret void
}

; proved
; unknown
;   source: =&v => =v
define i32 @early_clobber(i32 %x) {
  %y = call i32 asm "v_mov_b32 $0, 3\0Av_xor_b32 $0, $0, $1", "=&v,v"(i32 %x)
  ret i32 %y
}

; proved
; unknown
;   source: =v,0 => =v,v
define i32 @tie(i32 %other, i32 %x) {
  %y = call i32 asm "v_not_b32 $0, $0", "=v,0"(i32 %x)
  ret i32 %y
}

; proved
; unknown
;   source: ~{v41} =>
define void @clobber() {
  call void asm sideeffect "v_mov_b32 v41, 1", "~{v41}"()
  ret void
}

; proved
; unknown: an old value
;   source: load i32, ptr addrspace(1) %p => load i32, ptr addrspace(1) %p, !amdgpu.noclobber !{}
define amdgpu_kernel void @after_assembly(ptr addrspace(1) noalias %out, ptr addrspace(1) %p) {
  call void asm sideeffect "global_store_dword $0, $1, off", "v,v,~{memory}"(ptr addrspace(1) %p, i32 7)
  %x = load i32, ptr addrspace(1) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

; proved
; unknown: an old value
;   source: load i32, ptr addrspace(1) %p => load i32, ptr addrspace(1) %p, !amdgpu.noclobber !{}
define amdgpu_kernel void @after_acquire(ptr addrspace(1) noalias %out, ptr addrspace(1) %ready, ptr addrspace(1) %p) {
  %flag = load atomic i32, ptr addrspace(1) %ready acquire, align 4
  %x = load i32, ptr addrspace(1) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

; proved
; unknown: too little LDS
;   source: "amdgpu-lds-size"="64" =>
; unknown: too little LDS
;   ir: "amdgpu-lds-size"="64" =>
;   code: ldsSize:         64 => ldsSize: 63
define amdgpu_kernel void @asks_for_lds(ptr addrspace(3) %p) "amdgpu-lds-size"="64" {
  store i32 1, ptr addrspace(3) %p
  ret void
}

; proved
; proved
;   both: %out) { => %out) "amdgpu-implicitarg-num-bytes"="8" {
; unknown: fewer bytes of implicit arguments
;   source: %out) { => %out) "amdgpu-implicitarg-num-bytes"="0" {
; unknown: fewer bytes of implicit arguments
;   source: %out) { => %out) "amdgpu-no-implicitarg-ptr" {
define amdgpu_kernel void @implicit(ptr addrspace(1) %out) {
  %p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %x = load i32, ptr addrspace(4) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

; proved
; unknown
;   source: (ptr %p) { => (ptr %p) "amdgpu-no-flat-scratch-init" {
define amdgpu_kernel void @flat_base(ptr %p) {
  store i32 1, ptr %p
  call void @use(ptr addrspace(5) null)
  ret void
}

; The translator and the compile leave out different tests of this switch.
; proved
; refuted
;   source: i32 30 => i32 10
define i32 @no_default(i32 %x) {
  switch i32 %x, label %never [ i32 2, label %a
                                i32 3, label %b
                                i32 8, label %a
                                i32 11, label %c ]
a:
  ret i32 10
b:
  ret i32 20
c:
  ret i32 30
never:
  unreachable
}

; proved
; refuted
;   source: pkrtz(float %x => pkrtz(float %y
define <2 x half> @packed_beside_poison(float %x, float %y) {
  %pair = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float %x, float poison)
  ret <2 x half> %pair
}

; proved
; refuted
;   source: f32(float %a, float %b, float %c => f32(float %a, float %c, float %b
define float @fused_or_not(float %a, float %b, float %c) {
  %sum = call float @llvm.fmuladd.f32(float %a, float %b, float %c)
  ret float %sum
}

; proved
; unknown
;   source: store volatile i32 %x => %positive = call i32 @llvm.umax.i32(i32 %x, i32 1)\nstore volatile i32 %positive
define i32 @stored_before_undefined(ptr addrspace(1) %p, i32 %x) {
  store volatile i32 %x, ptr addrspace(1) %p
  %quotient = udiv i32 1, %x
  ret i32 0
}

; proved
; unknown
;   source: call void => %positive = call i32 @llvm.umax.i32(i32 %x, i32 1)\ncall void
;   source: "v"(i32 %x) => "v"(i32 %positive)
define i32 @shown_before_undefined(i32 %x) {
  call void asm sideeffect "; $0", "v"(i32 %x)
  %quotient = udiv i32 1, %x
  ret i32 0
}

; proved
; unknown
;   source: ret i32 %x => ret i32 1
define i32 @volatile_after_store(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  %x = load volatile i32, ptr addrspace(1) %p
  ret i32 %x
}
