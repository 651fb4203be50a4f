; What generic loads, stores, updates and memory intrinsics do.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx1100
; llc: -mcpu=gfx1250
; llc: -mcpu=gfx902 -global-isel -stop-after=regbankselect

; proved on gfx900 gfx902
; proved
;   both: i32 => i64
; proved
;   both: (1) => (3)
; proved
;   both: (1) => (3)
;   both: i32 => i64
; proved
;   both: ptr addrspace(1) => ptr
; proved
;   both: add ptr => umin ptr
; proved
;   both: add ptr => xchg ptr
;   both: (1) => (3)
; proved on gfx1100
;   both: add ptr => fadd ptr
;   both: i32 => float
; proved
;   both: add ptr => fadd ptr
;   both: i32 => float
;   both: (1) => (3)
; refuted
;   source: i32 %x mono => i32 7 mono
; refuted
;   source: ret i32 %old => ret i32 %x
; unknown
;   source: add ptr => sub ptr
; refuted
;   both: i32 => i64
;   source: ret i64 %old => %turned = call i64 @llvm.fshl.i64(i64 %old, i64 %old, i64 32)\nret i64 %turned
; unsupported: no one instruction
;   both: i32 => i16
; unsupported: no one instruction
;   both: add ptr => fadd ptr
;   both: i32 => <2 x half>
; unsupported: G_ATOMICRMW_NAND
;   both: add ptr => nand ptr
define i32 @update(ptr addrspace(1) %p, i32 %x) {
  %old = atomicrmw add ptr addrspace(1) %p, i32 %x monotonic, !amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{}
  ret i32 %old
}

; proved on gfx900 gfx902
; proved on gfx900 gfx1100
;   both: (1) => (3)
; refuted on gfx900 gfx902
;   source: i32 %a, i32 %b mono => i32 %b, i32 %a mono
; refuted on gfx900 gfx1100
;   both: (1) => (3)
;   source: i32 %a, i32 %b mono => i32 %b, i32 %a mono
; refuted
;   source: i32 %old, i32 5 => i32 5, i32 %old
define i32 @exchange(ptr addrspace(1) %p, i32 %a, i32 %b) {
  %both = cmpxchg ptr addrspace(1) %p, i32 %a, i32 %b monotonic monotonic
  %old = extractvalue { i32, i1 } %both, 0
  %is_done = extractvalue { i32, i1 } %both, 1
  %x = select i1 %is_done, i32 %old, i32 5
  ret i32 %x
}

; One lane may update for all.
; unknown
define amdgpu_kernel void @for_all(ptr addrspace(1) %p) {
  atomicrmw add ptr addrspace(1) %p, i32 5 syncscope("agent") monotonic
  ret void
}

; proved
; proved
;   both: i64 7 => i64 0
; refuted
;   source: i64 7 => i64 6
; refuted
;   source: i64 7 => i64 8
; proved
;   both: memcpy => memmove
; unsupported: variable or great length
;   ir: i64 7 => i64 1025
; unsupported: variable or great length
;   ir: i64 7 => i64 %n
define void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 %n) {
  call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) align 4 %to, ptr addrspace(1) %from, i64 7, i1 false)
  ret void
}

; The code copies too little, but no state on which the two overlap refutes it.
; unknown
;   source: i64 2, i1 false => i64 1, i1 false
; unknown
;   both: i64 1\n => i64 -1\n
;   source: i64 2, i1 false => i64 1, i1 false
; refuted
;   both: i64 1\n => i64 2\n
;   source: i64 2, i1 false => i64 1, i1 false
; refuted
;   both: i64 1\n => i64 -2\n
;   source: i64 2, i1 false => i64 1, i1 false
; refuted
;   ir: memcpy => memmove
;   source: i64 2, i1 false => i64 1, i1 false
define void @overlap(ptr addrspace(1) %from) {
  %to = getelementptr i8, ptr addrspace(1) %from, i64 1
  call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 2, i1 false)
  ret void
}

; proved
; refuted
;   source: i8 %x, i64 => i8 0, i64
define void @fill(ptr addrspace(1) %to, i8 %x) {
  call void @llvm.memset.p1.i64(ptr addrspace(1) %to, i8 %x, i64 3, i1 false)
  ret void
}

; proved on gfx900 gfx902
; proved on gfx902
;   both: sext => zext
; refuted on gfx900 gfx902
;   source: sext => zext
; proved
;   both: align 1 => align 1, !range !{i8 0, i8 -128}
;   source: sext => zext
; refuted
;   both: align 1 => align 1, !range !{i8 0, i8 -127}
;   source: sext => zext
; unsupported: an access through
;   ir: (1) => (7)
define i32 @extended(ptr addrspace(1) %p) {
  %x = load i8, ptr addrspace(1) %p, align 1
  %y = sext i8 %x to i32
  ret i32 %y
}

; proved
;   source: %number, 7 => %number, 4
; refuted
;   source: %number, 7 => %number, 0
define i32 @promised_alignment(ptr addrspace(3) %p) {
  store i32 0, ptr addrspace(3) %p, align 4
  %number = ptrtoint ptr addrspace(3) %p to i32
  %low = and i32 %number, 7
  ret i32 %low
}

; A volatile access may be split, but not added, and assembly stays.
; unknown
;   source: store volatile i64 0 => store volatile i32 0, ptr addrspace(1) %p\nstore volatile i32 0
; refuted
;   source: i64 0 => i64 1
; refuted
;   source: ret void => store volatile i64 0, ptr addrspace(1) %p\nret void
; refuted
;   source: ret void => call void asm sideeffect "s_nop 0", ""()\nret void
; refuted
;   ir: ret void => call void asm sideeffect "s_nop 0", ""()\nret void
; refuted
;   ir: store => call void asm sideeffect "s_nop 0", ""()\nstore
; unknown
;   source: store volatile i64 0, ptr addrspace(1) %p =>
define void @volatile(ptr addrspace(1) %p) {
  store volatile i64 0, ptr addrspace(1) %p
  ret void
}

; The bytes of an undefined value may be anything, and the others may not.
; proved
; refuted
;   source: i32 %x, i32 0 => i32 7, i32 0
define void @partly_undefined(ptr addrspace(1) %p, i32 %x) {
  %pair = insertelement <2 x i32> undef, i32 %x, i32 0
  store <2 x i32> %pair, ptr addrspace(1) %p
  ret void
}

; From gfx1250 an atomic access to scratch memory goes through a flat address.
; unknown on gfx1250
; refuted on gfx1250
;   both: (5) => (3)
;   source: i32 1 => i32 2
define void @atomic_in_scratch(ptr addrspace(5) %p) {
  store atomic volatile i32 1, ptr addrspace(5) %p monotonic, align 4
  ret void
}
