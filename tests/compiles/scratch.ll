; What a kernel's prologue has to set up, and what else finished code owes.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx803
; llc: -mcpu=gfx1030
; llc: -mcpu=gfx1100
; llc: -mcpu=gfx902 -O0
; llc: -mcpu=gfx904 -mtriple=amdgcn-amd-mesa3d
; llc: -mcpu=gfx906 -mtriple=amdgcn-amd-unknown
; llc: -mcpu=gfx909 -mtriple=amdgcn-amd-amdpal

declare void @callee()

; proved on gfx900 gfx803 gfx1030
; refuted
;   drop: $sgpr32 =
; unknown: not set up
;   drop: $flat_scr_
; unknown
;   code: hasCalls:        true => hasCalls: false
; unknown on gfx1030: not set up
;   drop: S_SETREG
; refuted on gfx803
;   drop: S_LSHR_B32
define amdgpu_kernel void @caller() {
  call void @callee()
  ret void
}

; proved on gfx902
; unknown on gfx902
;   drop: $flat_scr_
; unknown on gfx902
;   code: $flat_scr_lo = S_ADD_U32 => $flat_scr_lo = S_SUB_U32
define amdgpu_kernel void @flat_store(ptr addrspace(5) %p) {
  %q = addrspacecast ptr addrspace(5) %p to ptr
  store volatile i32 1, ptr %q
  ret void
}

; proved on gfx1100 gfx904 gfx906
; unknown on gfx1100: freed
;   code: S_ENDPGM => S_SENDMSG 3, implicit $exec, implicit $m0\n    S_ENDPGM
; unknown on gfx904 gfx906
;   code: = S_ADD_U32 => = S_SUB_U32
; unknown on gfx906
;   code: S_MOV_B32 14680064 => S_MOV_B32 6291456
define amdgpu_kernel void @scratch(ptr addrspace(5) %p) {
  store i32 1, ptr addrspace(5) %p
  ret void
}

; proved
; unknown: scalar offset
;   code: $sgpr0_sgpr1_sgpr2_sgpr3, 0, => $sgpr0_sgpr1_sgpr2_sgpr3, 4,
; unknown
;   code: S_SETPC => $xnack_mask_lo = S_MOV_B32 0\n    S_SETPC
; refuted
;   code: S_SETPC => $sgpr30 = S_MOV_B32 0\n    S_SETPC
define void @scratch_of_lane(ptr addrspace(5) %p, i32 %x) {
  store i32 %x, ptr addrspace(5) %p
  ret void
}

; proved
; unknown
;   ir: %c) { => %c) "target-cpu"="gfx803" {
define i32 @other_cpu(i32 %a, i32 %b, i32 %c) {
  %x = add i32 %a, %b
  %y = add i32 %x, %c
  ret i32 %y
}

; proved
; unknown: another relocation
;   source: external => external hidden
@global = external addrspace(1) global i32
define ptr addrspace(1) @preemptible() {
  ret ptr addrspace(1) @global
}

; proved on gfx909
; unknown on gfx909: calling convention
;   source: amdgpu_gfx =>
define amdgpu_gfx void @convention() {
  call void asm sideeffect "", "~{s5}"()
  ret void
}

; proved on gfx1030: index-in-range
define <16 x i32> @computed_index(<16 x i32> %v, i32 %x, i32 inreg %i) {
  %w = insertelement <16 x i32> %v, i32 %x, i32 %i
  ret <16 x i32> %w
}

; proved on gfx909
define amdgpu_cs_chain void @chained(ptr addrspace(5) %p) "target-cpu"="gfx1100" {
  store volatile i32 1, ptr addrspace(5) %p
  ret void
}
