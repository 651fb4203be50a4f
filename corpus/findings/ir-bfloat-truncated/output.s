f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mul_f32_e32 v0, 1.0, v0
	v_and_b32_e32 v0, 0xffff0000, v0
	s_setpc_b64 s[30:31]
