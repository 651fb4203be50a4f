; Code that later passes will believe may promise no more than the IR.
; llc: -mcpu=gfx900 -stop-after=finalize-isel
; llc: -mcpu=gfx902 -global-isel -amdgpu-codegenprepare-disable-idiv-expansion -stop-after=irtranslator

!0 = distinct !{!0, !1}
!1 = distinct !{!1}

; proved
; unknown: says more
;   source: align 4 => align 8
; proved
;   ir: align 4 => align 8
; unknown: says more
;   source: align 4 => align 4, !invariant.load !{}
; proved
;   both: align 4 => align 4, !invariant.load !{}
; unknown: says more
;   source: %p) => dereferenceable(4) align 4 %p)
; proved
;   both: %p) => dereferenceable(4) align 4 %p)
; proved
;   both: (1) => (3)
;   source: %p) => dereferenceable(4) align 4 %p)
; unknown: says more
;   source: align 4 => align 4, !range !{i32 0, i32 9}
; proved
;   both: align 4 => align 4, !range !{i32 0, i32 9}
; unknown: says more
;   ir: align 4 => align 4, !range !{i32 0, i32 9}
;   source: align 4 => align 4, !range !{i32 0, i32 8}
; unknown on gfx902
;   source: align 4 => align 8
define i32 @load(ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p, align 4
  ret i32 %x
}

; proved
; unknown: says more
;   ir: acquire => seq_cst
; refuted
;   source: acquire => monotonic
; unknown: stronger
;   ir: acquire => monotonic
; unknown: says more
;   source: acquire => syncscope("workgroup") acquire
define i32 @ordered(ptr addrspace(1) %p) {
  %x = load atomic i32, ptr addrspace(1) %p acquire, align 4
  ret i32 %x
}

; An alignment holds where the access that promises it is made.
; proved
; unknown
;   source: align 4 => align 16
; proved
;   both: br i1 %c, label %then, label %end => br label %then
;   source: align 4 => align 16
define i32 @on_one_path(ptr addrspace(3) %p, i1 %c) {
  %x = load i32, ptr addrspace(3) %p, align 4
  br i1 %c, label %then, label %end
then:
  store i32 0, ptr addrspace(3) %p, align 16
  br label %end
end:
  ret i32 %x
}

; proved
;   source: align 4 => align 16
; unknown: says more
;   source: align 4 => align 32
define i32 @plainly_aligned(i32 %i) {
  %at = shl i32 %i, 4
  %p = inttoptr i32 %at to ptr addrspace(3)
  %x = load i32, ptr addrspace(3) %p, align 4
  ret i32 %x
}

; proved
; unknown: keep apart
;   source: %p, ptr => noalias %p, ptr
; proved
;   both: %p, ptr => noalias %p, ptr
; proved
;   both: %q, i64 0 => %p, i64 4
;   source: %x, ptr addrspace(1) %r => %x, ptr addrspace(1) %r, !alias.scope !{!0}
;   source: align 4 => align 4, !noalias !{!0}
; unknown: keep apart
;   both: %q, i64 0 => %p, i64 0
;   source: %x, ptr addrspace(1) %r => %x, ptr addrspace(1) %r, !alias.scope !{!0}
;   source: align 4 => align 4, !noalias !{!0}
; proved
;   both: align 4 => align 4, !invariant.load !{}
;   source: %p, ptr => noalias %p, ptr
define i32 @apart(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %x) {
  %r = getelementptr i8, ptr addrspace(1) %q, i64 0
  %y = load i32, ptr addrspace(1) %p, align 4
  store i32 %x, ptr addrspace(1) %r
  ret i32 %y
}

; proved
; unknown on gfx900 gfx902: new fast-math flag
;   source: fmul => fmul reassoc
; unknown on gfx900 gfx902: new fast-math flag
;   source: fmul => fmul contract
; proved
;   both: fmul => fmul contract
; refuted on gfx902
;   source: fmul => fmul nnan
define float @licence(float %a, float %b) {
  %x = fmul float %a, %b
  ret float %x
}

; proved
; unknown on gfx900 gfx902: that the same operation of the input may lack
;   source: fmul float %b => fmul contract float %b
;   source: fmul contract float %a => fmul float %a
define <2 x float> @moved_licence(float %a, float %b, float %c) {
  %x = fmul contract float %a, %c
  %y = fmul float %b, %c
  %low = insertelement <2 x float> poison, float %x, i32 0
  %both = insertelement <2 x float> %low, float %y, i32 1
  ret <2 x float> %both
}

; unchanged on gfx902
; unknown on gfx902: undefined behaviour
;   code: $vgpr0 = COPY => %99:_(s32) = G_UDIV %0, %1\n    $vgpr0 = COPY
; proved on gfx902
;   both: xor => udiv
;   code: $vgpr0 = COPY => %99:_(s32) = G_UREM %0, %1\n    $vgpr0 = COPY
define i32 @new_division(i32 %a, i32 %b) {
  %x = xor i32 %a, %b
  ret i32 %x
}

; The load is of bytes that the input does not know to be there.
; proved
;   code: $vgpr0 = COPY => %99:vgpr_32 = GLOBAL_LOAD_UBYTE %98, 3, 0, implicit $exec :: (load (s8), addrspace 1)\n    $vgpr0 = COPY
;   code: %8:vgpr_32 = => %98:vreg_64 = COPY $vgpr0_vgpr1\n    %8:vgpr_32 =
; unknown: says more
;   code: $vgpr0 = COPY => %99:vgpr_32 = GLOBAL_LOAD_UBYTE %98, 3, 0, implicit $exec :: (dereferenceable load (s8), addrspace 1)\n    $vgpr0 = COPY
;   code: %8:vgpr_32 = => %98:vreg_64 = COPY $vgpr0_vgpr1\n    %8:vgpr_32 =
define i8 @beside(ptr addrspace(1) %p) {
  %x = load i8, ptr addrspace(1) %p, align 4
  ret i8 %x
}

; Either side of the branch promises it.
; proved
;   source: align 4 => align 16
define i32 @on_both_paths(ptr addrspace(3) %p, i1 inreg %c) {
  %x = load i32, ptr addrspace(3) %p, align 4
  br i1 %c, label %then, label %else
then:
  store i32 0, ptr addrspace(3) %p, align 16
  ret i32 %x
else:
  store i16 1, ptr addrspace(3) %p, align 16
  ret i32 %x
}
