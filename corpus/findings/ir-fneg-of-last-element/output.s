f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_and_b32_e32 v0, 1, v0
	v_and_b32_e32 v1, 1, v1
	v_cmp_eq_u32_e32 vcc, 1, v0
	v_cndmask_b32_e32 v0, v4, v2, vcc
	v_cmp_eq_u32_e32 vcc, 1, v1
	v_cndmask_b32_e64 v1, -v5, -v3, vcc
	s_setpc_b64 s[30:31]
