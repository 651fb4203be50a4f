f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_add_i32_e32 v0, vcc, v0, v1
	v_addc_u32_e32 v0, vcc, v2, v3, vcc
	v_cndmask_b32_e64 v0, 0, 1, vcc
	s_setpc_b64 s[30:31]
