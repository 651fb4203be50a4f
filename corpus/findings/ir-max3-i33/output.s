f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_bfe_i32 v1, v0, 0, 1
	v_bfe_i32 v3, v2, 0, 1
	v_cmp_gt_i64_e32 vcc, v[0:1], v[2:3]
	v_cndmask_b32_e32 v0, v2, v0, vcc
	v_cndmask_b32_e32 v1, v3, v1, vcc
	s_setpc_b64 s[30:31]
