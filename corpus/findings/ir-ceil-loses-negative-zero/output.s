f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_bfe_u32 v2, v1, 20, 11
	s_mov_b32 s4, -1
	v_add_i32_e32 v4, vcc, 0xfffffc01, v2
	s_mov_b32 s5, 0xfffff
	v_lshr_b64 v[2:3], s[4:5], v4
	v_and_b32_e32 v5, 0x80000000, v1
	v_bfi_b32 v3, v3, 0, v1
	v_cmp_gt_i32_e32 vcc, 0, v4
	v_bfi_b32 v6, v2, 0, v0
	v_cndmask_b32_e32 v3, v3, v5, vcc
	v_cmp_lt_i32_e64 s[4:5], 51, v4
	v_cndmask_b32_e64 v5, v3, v1, s[4:5]
	v_cndmask_b32_e64 v3, v6, 0, vcc
	v_cndmask_b32_e64 v4, v3, v0, s[4:5]
	v_cmp_lg_f64_e32 vcc, v[0:1], v[4:5]
	v_cmp_lt_f64_e64 s[4:5], 0, v[0:1]
	v_mov_b32_e32 v0, 0x3ff00000
	s_and_b64 vcc, s[4:5], vcc
	v_mov_b32_e32 v2, 0
	v_cndmask_b32_e32 v3, 0, v0, vcc
	v_add_f64 v[0:1], v[4:5], v[2:3]
	s_setpc_b64 s[30:31]
