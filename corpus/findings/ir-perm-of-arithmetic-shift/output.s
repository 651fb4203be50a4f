f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_mov_b32 s4, 0x1000706
	v_perm_b32 v0, v0, v1, s4
	s_setpc_b64 s[30:31]
