; Loads whose addresses are not modelled, and values with a part that is poison.
; llc: -mcpu=gfx900 -mtriple=amdgcn-amd-amdpal

; proved
; unknown: whether a load is made
;   code: SI_RETURN_TO_EPILOG => $vgpr1 = IMAGE_LOAD_V1_V1 $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, 1, -1, 0, 0, 0, 0, 0, 0, implicit $exec\n    S_WAITCNT 0\n    SI_RETURN_TO_EPILOG
define amdgpu_ps float @no_load(<8 x i32> inreg %image, float %x) {
  ret float %x
}

; proved
; proved
;   code: S_WAITCNT => $vgpr2 = IMAGE_LOAD_V1_V1 $vgpr1, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, 1, -1, 0, 0, 0, 0, 0, 0, implicit $exec\n    S_WAITCNT
; unknown: whether a load is made
;   code: S_WAITCNT => $vgpr2 = IMAGE_LOAD_V1_V1 $vgpr1, $sgpr8_sgpr9_sgpr10_sgpr11_sgpr12_sgpr13_sgpr14_sgpr15, 1, -1, 0, 0, 0, 0, 0, 0, implicit $exec\n    S_WAITCNT
; proved
;   both: <8 x i32> inreg %image => <8 x i32> %image
define amdgpu_ps float @descriptor(<8 x i32> inreg %image, <8 x i32> inreg %other, i32 %at) {
  %x = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %at, <8 x i32> %image, i32 0, i32 0)
  ret float %x
}

; proved
; unknown
;   code: S_WAITCNT => $vgpr2 = BUFFER_LOAD_FORMAT_X_OFFEN $vgpr1, $sgpr4_sgpr5_sgpr6_sgpr7, 0, 0, 0, 0, implicit $exec :: (dereferenceable load (s32), align 1, addrspace 8)\n    S_WAITCNT
define amdgpu_ps float @formatted(<4 x i32> inreg %buffer, <4 x i32> inreg %other, i32 %at) {
  %x = call float @llvm.amdgcn.raw.buffer.load.format.f32(<4 x i32> %buffer, i32 %at, i32 0, i32 0)
  ret float %x
}

; proved
; refuted
;   source: i32 %x, i32 0 => i32 7, i32 0
define amdgpu_ps void @half_stored(<4 x i32> inreg %buffer, i32 %x) {
  %pair = insertelement <2 x i32> poison, i32 %x, i32 0
  call void @llvm.amdgcn.raw.buffer.store.v2i32(<2 x i32> %pair, <4 x i32> %buffer, i32 0, i32 0, i32 0)
  ret void
}

; proved
; refuted
;   source: i16 %x, i32 0 => i16 7, i32 0
define amdgpu_ps <2 x i16> @half_returned(i16 inreg %x) {
  %pair = insertelement <2 x i16> poison, i16 %x, i32 0
  ret <2 x i16> %pair
}

; The code computes the address in another way, and so is not plainly the same load.
; proved
;   source: i32 %at, <8 => i32 %same, <8
; unknown
;   source: i32 %at, <8 x i32> %image => i32 %same, <8 x i32> %other
define amdgpu_cs float @respelled(<8 x i32> inreg %image, <8 x i32> inreg %other, i32 %at) {
  %high = and i32 %at, -256
  %low = mul i32 %at, 16777216
  %back = lshr i32 %low, 24
  %same = add i32 %high, %back
  %x = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %at, <8 x i32> %image, i32 0, i32 0)
  ret float %x
}

; The address has a half that is undefined.
; proved
; unknown
;   source: (float %x, i32 1, i16 %at => (float 1.0, i32 1, i16 %at
define amdgpu_cs void @short_address(<8 x i32> inreg %image, float %x, i16 %at) {
  call void @llvm.amdgcn.image.store.1d.f32.i16(float %x, i32 1, i16 %at, <8 x i32> %image, i32 0, i32 0)
  ret void
}

; unsupported: whole quads
define amdgpu_ps float @quads_and_branches(float %x, i32 inreg %a) {
  %c = icmp eq i32 %a, 0
  br i1 %c, label %then, label %end
then:
  %y = call float @llvm.amdgcn.wqm.f32(float %x)
  ret float %y
end:
  ret float %x
}
