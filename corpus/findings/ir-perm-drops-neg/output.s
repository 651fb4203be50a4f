f18537:                                 ; @f18537
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mov_b32_e32 v2, 0x3040700
	v_perm_b32 v0, v1, v0, v2
	s_setpc_b64 s[30:31]
