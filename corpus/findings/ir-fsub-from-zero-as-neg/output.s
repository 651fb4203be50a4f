f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_min_f32_e64 v2, -v1, v0
	v_mov_b32_e32 v3, 0x7fc00000
	v_cmp_o_f32_e64 vcc, -v1, v0
	v_cndmask_b32_e32 v0, v3, v2, vcc
	s_setpc_b64 s[30:31]
