; Which bytes the code may reach, and how.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx803 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx600 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx1030 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx802
; llc: -mcpu=gfx1250 -mtriple=amdgcn-amd-amdpal

; proved on gfx900 gfx803
; proved on gfx900 gfx802
;   ir: align 4 => align 1
; unknown on gfx803 gfx1030: whether the hardware reaches
;   ir: align 4 => align 2
; unknown on gfx803 gfx1030: whether the hardware reaches
;   both: i32 => i16
;   ir: align 4 => align 1
; proved on gfx803
;   both: i32 => i16
;   ir: align 4 => align 2
; proved
;   both: (1) => (5)
;   ir: align 4 => align 1
; unknown on gfx802 gfx1030
;   both: (1) => (5)
;   ir: align 4 => align 1
; proved on gfx803 gfx600
;   both: (1) => (3)
; refuted on gfx803: goes wrong
;   both: (1) => (3)
;   ir: align 4 => align 2
; refuted on gfx803: goes wrong
;   both: (1) => (3)
;   code: S_MOV_B32 -1 => S_MOV_B32 256
; unknown on gfx803
;   both: (1) => (3)
;   code: S_MOV_B32 -1 => S_MOV_B32 -2147483648
; unknown on gfx803: whether the hardware reaches
;   both: (1) => (3)
;   code: S_MOV_B32 -1 => S_MOV_B32 2147483644
; proved
;   both: (1) => (6)
;   both: %p) => inreg %p)
; proved
;   both: (1) => (6)
;   both: %p) => inreg %p)
;   both: %p) { => %p) "amdgpu-32bit-address-high-bits"="4660" {
; refuted
;   both: (1) => (6)
;   both: %p) => inreg %p)
;   ir: %p) { => %p) "amdgpu-32bit-address-high-bits"="4660" {
; unknown: taken to be global
;   ir: ptr addrspace(1) => ptr
define i32 @load(ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p, align 4
  ret i32 %x
}

; proved on gfx600
; refuted on gfx600: goes wrong
;   code: $vgpr0 = V_ADD_CO_U32_e32 16, => $vgpr0 = V_ADD_CO_U32_e32 8,
;   code: $vgpr0, 0, 0, implicit $m0 => $vgpr0, 8, 0, implicit $m0
define i32 @negative_base(ptr addrspace(3) %p) {
  %q = getelementptr i8, ptr addrspace(3) %p, i32 16
  %x = load i32, ptr addrspace(3) %q
  ret i32 %x
}

; A wider load stays in the page only if it stays in an aligned block.
; proved
;   code: GLOBAL_LOAD_USHORT => GLOBAL_LOAD_DWORD
; unknown: does not make
;   both: align 4 => align 2
;   code: GLOBAL_LOAD_USHORT => GLOBAL_LOAD_DWORD
; proved
;   code: $vgpr0 = GLOBAL => $vgpr2 = GLOBAL_LOAD_UBYTE $vgpr0_vgpr1, 3, 0, implicit $exec :: (load (s8), addrspace 1)\n    $vgpr0 = GLOBAL
;   code: renamable =>
; unknown
;   code: $vgpr0 = GLOBAL => $vgpr2 = GLOBAL_LOAD_UBYTE $vgpr0_vgpr1, 4, 0, implicit $exec :: (load (s8), addrspace 1)\n    $vgpr0 = GLOBAL
;   code: renamable =>
; unknown
;   code: $vgpr0 = GLOBAL => $vgpr2 = GLOBAL_LOAD_UBYTE $vgpr0_vgpr1, -1, 0, implicit $exec :: (load (s8), addrspace 1)\n    $vgpr0 = GLOBAL
;   code: renamable =>
; unknown
;   code: $vgpr0 = GLOBAL => $vgpr2 = GLOBAL_LOAD_USHORT $vgpr0_vgpr1, -1, 0, implicit $exec :: (load (s16), addrspace 1)\n    $vgpr0 = GLOBAL
;   code: renamable =>
; proved
;   both: (1) => (3)
;   code: $vgpr0 = DS => $vgpr2 = DS_READ_U8_gfx9 $vgpr0, 64, 0, implicit $exec :: (load (s8), addrspace 3)\n    $vgpr0 = DS
;   code: renamable =>
define i16 @widened(ptr addrspace(1) %p) {
  %x = load i16, ptr addrspace(1) %p, align 4
  ret i16 %x
}

; proved
;   code: GLOBAL_LOAD_DWORDX3 => GLOBAL_LOAD_DWORDX4
;   code: $vgpr0_vgpr1_vgpr2 => $vgpr0_vgpr1_vgpr2_vgpr3
; unknown
;   both: align 16 => align 4
;   code: GLOBAL_LOAD_DWORDX3 => GLOBAL_LOAD_DWORDX4
;   code: $vgpr0_vgpr1_vgpr2 => $vgpr0_vgpr1_vgpr2_vgpr3
define <3 x i32> @padded(ptr addrspace(1) %p) {
  %x = load <3 x i32>, ptr addrspace(1) %p, align 16
  ret <3 x i32> %x
}

; proved
; unknown: whether a load is made
;   source: br i1 %c, => %early = load i32, ptr addrspace(1) %p\nbr i1 %c,
;   source: [ %x, => [ %early,
;   source: %early = load => %early = load volatile
;   code: volatile =>
; proved
;   both: %p, i1 => dereferenceable(4) align 4 %p, i1
;   source: br i1 %c, => %early = load i32, ptr addrspace(1) %p\nbr i1 %c,
;   source: [ %x, => [ %early,
;   source: %early = load => %early = load volatile
;   code: volatile =>
define i32 @speculated(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %end
then:
  %x = load i32, ptr addrspace(1) %p
  br label %end
end:
  %y = phi i32 [ %x, %then ], [ 0, %entry ]
  ret i32 %y
}

; The second half may lie in another page.
; proved
; unknown: whether a load is made
;   source: %low = load i16, ptr addrspace(1) %p => %all = load i32, ptr addrspace(1) %p, align 2\n%low = trunc i32 %all to i16\n%top = lshr i32 %all, 16\n%early = trunc i32 %top to i16
;   source: [ %high, => [ %early,
; unknown: whether a load is made
;   both: %p, i1 => dereferenceable(2) align 2 %p, i1
;   source: %low = load i16, ptr addrspace(1) %p => %all = load i32, ptr addrspace(1) %p, align 2\n%low = trunc i32 %all to i16\n%top = lshr i32 %all, 16\n%early = trunc i32 %top to i16
;   source: [ %high, => [ %early,
; proved
;   both: %p, i1 => dereferenceable(4) align 2 %p, i1
;   source: %low = load i16, ptr addrspace(1) %p => %all = load i32, ptr addrspace(1) %p, align 2\n%low = trunc i32 %all to i16\n%top = lshr i32 %all, 16\n%early = trunc i32 %top to i16
;   source: [ %high, => [ %early,
define i16 @half_speculated(ptr addrspace(1) %p, i1 %c) {
entry:
  %low = load i16, ptr addrspace(1) %p
  br i1 %c, label %then, label %end
then:
  %q = getelementptr i8, ptr addrspace(1) %p, i64 2
  %high = load i16, ptr addrspace(1) %q
  br label %end
end:
  %y = phi i16 [ %high, %then ], [ 0, %entry ]
  %both = xor i16 %y, %low
  ret i16 %both
}

; The callee need not come back.
; proved
; unknown: whether a load is made
;   source: call void @callee() =>
;   source: ret i32 => call void @callee()\nret i32
declare void @callee()
define i32 @before_call(ptr addrspace(4) %p) {
  call void @callee()
  %x = load i32, ptr addrspace(4) %p
  ret i32 %x
}

; What a later access promises of an address holds only if the code gets there.
; proved on gfx803
;   source: align 1 => align 4
;   both: call void asm sideeffect "", ""() =>
; unknown on gfx803
;   source: align 1 => align 4
define i32 @promised_later(ptr addrspace(3) %p) {
  %x = load i32, ptr addrspace(3) %p, align 1
  call void asm sideeffect "", ""()
  store i32 0, ptr addrspace(3) %p, align 4
  ret i32 %x
}

; proved
; refuted
;   source: store i8 %x, ptr addrspace(1) %p => %wide = zext i8 %x to i16\nstore i16 %wide, ptr addrspace(1) %p
define void @byte(ptr addrspace(1) %p, i8 %x) {
  store i8 %x, ptr addrspace(1) %p, align 4
  ret void
}

; The register alone says which memory a flat address is in, so it has to point into the same object.
; proved
; proved
;   both: %p, i64 16 => %p, i64 8\n%r = getelementptr inbounds i8, ptr %q, i64 8
;   both: i32, ptr %q => i32, ptr %r
; unknown: another base
;   source: inbounds i8, ptr %p, i64 16 => i8, ptr %p, i64 -16\n%hidden = freeze ptr %q\n%r = getelementptr inbounds i8, ptr %hidden, i64 32
;   source: i32, ptr %q => i32, ptr %r
; unknown: another base
;   ir: inbounds i8, ptr %p, i64 16 => i8, ptr %p, i64 8\n%r = getelementptr inbounds i8, ptr %q, i64 8
;   ir: i32, ptr %q => i32, ptr %r
; proved
;   both: i64 16 => i64 5000
; proved
;   both: i32 => <2 x i32>
define i32 @flat_base(ptr %p) {
  %q = getelementptr inbounds i8, ptr %p, i64 16
  %x = load i32, ptr %q
  ret i32 %x
}

; proved on gfx1250
; refuted on gfx1250
;   code: , 0, 2048, => , 0, 0,
define amdgpu_cs float @scaled(ptr addrspace(1) inreg %p, i32 %i) {
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %x = load float, ptr addrspace(1) %at
  ret float %x
}

; What the IR promises of overlap is what counts.
; proved
;   source: store i32 1, ptr addrspace(1) %q\n =>
;   source: ret i32 => store i32 1, ptr addrspace(1) %q\nret i32
; refuted
;   ir: noalias =>
;   source: store i32 1, ptr addrspace(1) %q\n =>
;   source: ret i32 => store i32 1, ptr addrspace(1) %q\nret i32
define i32 @apart(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias %q) {
  store i32 1, ptr addrspace(1) %q
  %x = load i32, ptr addrspace(1) %p
  ret i32 %x
}

; An intrinsic elsewhere excuses no misaligned access, however its address is computed.
; proved on gfx803
; unknown on gfx803
;   ir: align 4 => align 1
; unknown on gfx803
;   ir: align 4 => align 1
;   ir: %same\n => %i\n
; proved on gfx803
;   both: ptr addrspace(1) %at, => ptr addrspace(1) undef,
define amdgpu_cs float @beside_intrinsic(<4 x i32> inreg %buffer, ptr addrspace(1) %p, i64 %i) {
  %x = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 0, i32 0, i32 0)
  %high = and i64 %i, -256
  %low = and i64 %i, 255
  %same = add i64 %high, %low
  %at = getelementptr i8, ptr addrspace(1) %p, i64 %same
  store float %x, ptr addrspace(1) %at, align 4
  ret float %x
}

; proved
; proved
;   both: %p, i64 16 => %p, i64 -8\n%r = getelementptr inbounds i8, ptr %q, i64 24
;   both: %x, ptr %q => %x, ptr %r
; unknown: another base
;   ir: inbounds =>
; unknown: another base
;   ir: %p, i64 16 => %p, i64 %n
;   ir: %q = => %n = add i64 8, 8\n%q =
define void @flat_base_of_store(ptr %p, i32 %x) {
  %q = getelementptr inbounds i8, ptr %p, i64 16
  store i32 %x, ptr %q
  ret void
}

; One lane's load of a uniform address speaks for all.
; proved
; refuted: goes wrong
;   source: br i1 %c, => %early = load volatile i32, ptr addrspace(4) %p\nbr i1 %c,
;   source: [ %x, => [ %early,
;   code: volatile =>
define i32 @for_the_wave(ptr addrspace(4) inreg %p, i1 %c) {
entry:
  br i1 %c, label %then, label %end
then:
  %x = load i32, ptr addrspace(4) %p
  br label %end
end:
  %y = phi i32 [ %x, %then ], [ 0, %entry ]
  ret i32 %y
}
