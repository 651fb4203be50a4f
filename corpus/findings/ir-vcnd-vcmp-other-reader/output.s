f:                                      ; @f
; %bb.0:                                ; %bb0
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_cmp_lg_u32 s16, 0
	v_and_b32_e32 v2, 1, v2
	s_cselect_b64 s[6:7], -1, 0
	v_cmp_eq_u32_e32 vcc, 1, v2
	v_cndmask_b32_e64 v2, 0, 1, s[6:7]
	global_store_dword v[0:1], v2, off
	s_and_saveexec_b64 s[4:5], vcc
	s_cbranch_execz .LBB0_3
; %bb.1:                                ; %bb1
	v_mov_b32_e32 v4, s4
	v_mov_b32_e32 v5, s5
	s_andn2_b64 vcc, exec, s[6:7]
	global_store_dwordx2 v[0:1], v[4:5], off
	s_cbranch_vccnz .LBB0_3
; %bb.2:                                ; %bb2
	global_store_dword v[0:1], v3, off
.LBB0_3:                                ; %bb3
	s_or_b64 exec, exec, s[4:5]
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
