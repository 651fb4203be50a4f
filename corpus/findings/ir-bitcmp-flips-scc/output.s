f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_bitcmp0_b32 s16, 2
	s_cselect_b32 s4, 1, 0
	s_cselect_b32 s5, s17, s18
	s_and_b32 s4, 1, s4
	v_mov_b32_e32 v1, s5
	v_cmp_ne_u32_e64 vcc, 0, s4
	v_cndmask_b32_e32 v0, v0, v1, vcc
	s_setpc_b64 s[30:31]
