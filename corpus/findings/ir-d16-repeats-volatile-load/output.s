f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	global_load_ushort v3, v[0:1], off glc dlc
	s_waitcnt vmcnt(0)
	global_load_short_d16 v2, v[0:1], off glc dlc
	s_waitcnt vmcnt(0)
	v_mov_b32_e32 v0, v2
	s_setpc_b64 s[30:31]
