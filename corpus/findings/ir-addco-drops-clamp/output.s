f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_subrev_u32_e32 v0, vcc, 0xff, v0
	s_setpc_b64 s[30:31]
