f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mul_f32_e64 v0, -v0, v1
	s_setpc_b64 s[30:31]
