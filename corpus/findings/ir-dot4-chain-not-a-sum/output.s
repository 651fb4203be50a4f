f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_mov_b32 s4, 0xc0c0400
	v_perm_b32 v2, v3, v2, s4
	v_perm_b32 v0, v1, v0, s4
	v_dot4_u32_u8 v0, v0, v2, v4
	s_setpc_b64 s[30:31]
