f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_cvt_f32_f16_e32 v1, v1
	v_cvt_f32_f16_e32 v0, v0
	v_mov_b32_e32 v2, 0xc37f0000
	v_fma_f32 v0, v2, v1, v0
	v_cvt_f16_f32_e32 v0, v0
	s_setpc_b64 s[30:31]
