f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_brev_b32 s6, -2
	v_mov_b32_e32 v2, 0x43300000
	v_bfi_b32 v3, s6, v2, v1
	v_mov_b32_e32 v2, 0
	s_mov_b32 s4, -1
	v_add_f64 v[4:5], v[0:1], v[2:3]
	s_mov_b32 s5, 0x432fffff
	v_add_f64 v[2:3], v[4:5], -v[2:3]
	v_cmp_gt_f64_e64 vcc, |v[0:1]|, s[4:5]
	v_cndmask_b32_e32 v0, v2, v0, vcc
	v_cndmask_b32_e32 v1, v3, v1, vcc
	s_setpc_b64 s[30:31]
