f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_readfirstlane_b32 s1, v0
	s_lshl1_add_u32 s1, s1, s0
	s_lshl1_add_u32 s1, s1, s0
	s_lshl1_add_u32 s1, s1, s0
	s_lshl4_add_u32 s0, s1, s0
	v_mov_b32_e32 v0, 0x200
	v_add_u32_e32 v0, s0, v0
	s_setpc_b64 s[30:31]
