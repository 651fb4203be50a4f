f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_cvt_f32_i32_e32 v0, v0
	v_max_f16_e32 v1, v1, v1
	v_max_f16_e32 v2, v2, v2
	v_cvt_f16_f32_e32 v0, v0
	v_med3_f16 v0, v1, v0, v2
	s_setpc_b64 s[30:31]
