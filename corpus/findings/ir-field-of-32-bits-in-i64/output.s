f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_lshrrev_b64 v[0:1], 8, v[0:1]
	v_mov_b32_e32 v1, 0
	v_bfe_u32 v0, v0, 0, 32
	s_setpc_b64 s[30:31]
