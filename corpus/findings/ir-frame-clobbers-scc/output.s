f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_bitcmp1_b32 s17, 0
	s_lshr_b32 s5, s32, 5
	s_cselect_b32 s4, s5, s16
	v_mov_b32_e32 v0, s4
	s_setpc_b64 s[30:31]
