f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_min_f16_e32 v2, v0, v1
	v_max_f16_e32 v0, v0, v1
	v_max_f16_e32 v1, 0x3e00, v2
	v_min_f16_e32 v0, v0, v1
	s_setpc_b64 s[30:31]
