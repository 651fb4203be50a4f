f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_and_b32 s4, 0xffff, s16
	s_cmp_lt_u32 s4, 2
	s_cselect_b64 s[4:5], -1, 0
	v_cmp_gt_f32_e64 s[6:7], s17, 1.0
	s_xor_b64 s[4:5], s[4:5], s[6:7]
	s_subb_u32 s4, s18, 0
	v_mov_b32_e32 v0, s4
	s_setpc_b64 s[30:31]
