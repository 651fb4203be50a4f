f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_lshl_b32 m0, s16, 1
	v_movreld_b32_e32 v2, v0
	v_movreld_b32_e32 v3, v1
	v_movrels_b32_e32 v0, v2
	s_setpc_b64 s[30:31]
