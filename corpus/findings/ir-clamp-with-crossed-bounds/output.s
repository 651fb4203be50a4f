f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_cvt_pk_i16_i32 v1, v0, v1
	s_mov_b32 s4, 22
	s_mov_b32 s5, 10
	v_mov_b32_e32 v0, s5
	v_mov_b32_e32 v2, s4
	v_med3_i32 v0, v0, v1, v2
	s_setpc_b64 s[30:31]
