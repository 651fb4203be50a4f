; What the IR says of IDs, atomics, lifetimes, constants and cache bits, on both sides of each limit.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx942 -mattr=+architected-sgprs
; llc: -mcpu=gfx1200
; llc: -mcpu=gfx803 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx906 -stop-after=finalize-isel

declare void @use(ptr addrspace(5))
declare void @callee()
!0 = !{}

; proved on gfx900 gfx942 gfx1200
; proved on gfx942 gfx1200
;   both: id.y => id.z
; proved on gfx942 gfx1200
;   both: id.y => id.x
; refuted on gfx942 gfx1200
;   source: id.y => id.z
define amdgpu_kernel void @group(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workgroup.id.y()
  store i32 %id, ptr addrspace(1) %p
  ret void
}

; proved on gfx900 gfx803
; refuted on gfx900 gfx803
;   source: %q, i32 8 => %q, i32 12
define amdgpu_kernel void @implicit(ptr addrspace(1) %p, i8 %odd) {
  %q = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %r = getelementptr i8, ptr addrspace(4) %q, i32 8
  %v = load i32, ptr addrspace(4) %r
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; proved on gfx900 gfx803
; refuted on gfx900 gfx803
;   source: i32 7 => i32 8
@lds = addrspace(3) global [5 x i32] poison
define amdgpu_kernel void @static_size(ptr addrspace(1) %p) {
  store i32 7, ptr addrspace(3) @lds
  ret void
}

; proved
; refuted
;   source: i32 5 => i32 6
; unknown: dead for a part
;   source: i32 5 => i32 6
;   both: ret void => call void @callee()\nret void
; unknown: dead for a part
;   source: i32 5 => i32 6
;   both: ret void => call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)\nstore volatile i32 1, ptr addrspace(5) %a\nret void
define void @lifetime(ptr addrspace(1) %p) {
  %a = alloca i32, addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
  store volatile i32 5, ptr addrspace(5) %a
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %a)
  ret void
}

; refuted
;   source: i32 %x, 5 => i32 %x, 6
; unknown: not read
;   source: i32 %x, 5 => i32 %x, 6
;   both: %y = add => call void @limited()\n%y = add
declare void @limited() memory(read)
define i32 @beside_limited(i32 %x) {
  %y = add i32 %x, 5
  ret i32 %y
}

; proved
; unknown: folded in
;   source: call void %f() =>
define void @call_dropped(ptr inreg %f) {
  call void %f()
  ret void
}

; proved
; unknown: other cache bits
;   source: i32 0, i32 2) => i32 0, i32 0)
; unknown: other cache bits
;   source: i32 0, i32 2) => i32 0, i32 0)
;   source: i32 %at, i32 0, => i32 %same, i32 0,
define void @bits(ptr addrspace(8) inreg %b, i32 %at, float %v, i32 %k) {
  %flipped = xor i32 %at, %k
  %same = xor i32 %flipped, %k
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %v, ptr addrspace(8) %b, i32 %at, i32 0, i32 2)
  ret void
}

; proved
; refuted
;   source: i32 %v seq_cst => i32 7 seq_cst
define void @update(ptr addrspace(3) %p, i32 %v) {
  %old = atomicrmw xchg ptr addrspace(3) %p, i32 %v seq_cst
  ret void
}

; proved on gfx942 gfx1200
; unknown on gfx900: may not be enough
define void @remote(ptr addrspace(1) %p, i32 %v) {
  %old = atomicrmw or ptr addrspace(1) %p, i32 %v syncscope("agent") monotonic
  ret void
}

; proved on gfx900 gfx906
; refuted
;   source: store i32 1 => store i32 2
; unknown: reaches an address
;   ir: align 4 => align 1
;   both: "target-features"="" => "target-features"="-unaligned-access-mode"
define void @given_scratch(ptr addrspace(5) %p) "target-features"="" {
  store i32 1, ptr addrspace(5) %p, align 4
  ret void
}

; proved
; refuted
;   source: i32 0, i32 %i => i32 1, i32 %i
define i32 @by_value(ptr addrspace(5) byval([2 x [2 x i32]]) %p, i32 %j) {
  %i = and i32 %j, 1
  %q = getelementptr [2 x [2 x i32]], ptr addrspace(5) %p, i32 0, i32 0, i32 %i
  %v = load i32, ptr addrspace(5) %q
  ret i32 %v
}

; proved
; refuted
;   source: icmp eq => icmp ne
define <2 x i32> @pointers(<2 x ptr addrspace(3)> %p, <2 x ptr addrspace(3)> %q) {
  %c = icmp eq <2 x ptr addrspace(3)> %p, %q
  %v = zext <2 x i1> %c to <2 x i32>
  ret <2 x i32> %v
}

; proved
; refuted
;   source: i32 3 monotonic => i32 4 monotonic
@region = addrspace(2) global [2 x i32] poison
define amdgpu_kernel void @in_gds() {
  %old = atomicrmw add ptr addrspace(2) getelementptr (i32, ptr addrspace(2) @region, i32 1), i32 3 monotonic
  ret void
}

; proved on gfx900
; unknown on gfx900: too little LDS
;   code: ldsSize:         24 => ldsSize: 23
define amdgpu_kernel void @asked() "amdgpu-lds-size"="24" {
  ret void
}

; proved
; unknown: not known until
;   both: round.tonearest => round.dynamic
define float @rounded(float %a, float %b) strictfp {
  %v = call float @llvm.experimental.constrained.fadd.f32(float %a, float %b, metadata !"round.tonearest", metadata !"fpexcept.ignore")
  ret float %v
}

; proved
; refuted
;   source: i32 4, i1 false => i32 3, i1 false
define void @copy_across_spaces(ptr addrspace(3) %to, ptr addrspace(1) %from) {
  call void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) align 4 %to, ptr addrspace(1) align 4 %from, i32 4, i1 false)
  ret void
}

; proved
;   both: i32 1024, i1 => i32 0, i1
; unsupported: great length
;   both: i32 1024, i1 => i32 1025, i1
define void @longest_set(ptr addrspace(3) %to) {
  call void @llvm.memset.p3.i32(ptr addrspace(3) align 16 %to, i8 0, i32 1024, i1 false)
  ret void
}

; unsupported on gfx942: no one instruction
define void @packed_update(ptr addrspace(3) %p, <2 x half> %v) {
  %old = atomicrmw fadd ptr addrspace(3) %p, <2 x half> %v monotonic
  ret void
}

; unknown
;   source: store volatile i32 1, ptr addrspace(1) %p =>
; refuted
;   source: call void asm sideeffect "s_nop 0", ""() =>
; refuted
;   source: call void asm sideeffect "s_nop 0", ""() =>
;   both: store volatile i32 1, ptr addrspace(1) %p =>
; refuted
;   ir: store volatile i32 1, ptr addrspace(1) %p =>
define void @effects(ptr addrspace(1) %p) {
  call void asm sideeffect "s_nop 0", ""()
  store volatile i32 1, ptr addrspace(1) %p
  ret void
}
