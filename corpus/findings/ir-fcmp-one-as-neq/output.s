f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_cmp_neq_f32_e32 vcc, v0, v1
	v_mov_b32_e32 v0, vcc_lo
	v_mov_b32_e32 v1, vcc_hi
	s_setpc_b64 s[30:31]
