f620:                                   ; @f620
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_lshr_b32 s4, s32, 6
	s_add_u32 s4, s4, s16
	s_add_u32 s4, 0, s4
	s_addc_u32 s5, 0, s17
	v_mov_b32_e32 v0, s4
	v_mov_b32_e32 v1, s5
	s_setpc_b64 s[30:31]
