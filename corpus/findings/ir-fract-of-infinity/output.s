f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_fract_f16_e32 v0.l, v0.l
	s_setpc_b64 s[30:31]
