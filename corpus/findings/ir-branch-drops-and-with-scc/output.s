f:                                      ; @f
; %bb.0:                                ; %bb0
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mov_b32_e32 v2, 0
	v_bfrev_b32_e32 v3, 1
	v_cmp_gt_u64_e32 vcc, s[16:17], v[2:3]
	s_cbranch_vccnz .LBB0_2
; %bb.1:                                ; %bb1
	s_cselect_b32 s4, s16, 0x154d7709
	s_cselect_b32 s5, s17, 0xaa8f7bb0
	v_mov_b32_e32 v0, s4
	v_mov_b32_e32 v1, s5
.LBB0_2:                                ; %bb2
	s_setpc_b64 s[30:31]
