f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_lshrrev_b32_e64 v2, 6, s32
	v_add_co_u32_e32 v0, vcc, v0, v2
	v_add_co_u32_e32 v0, vcc, 0, v0
	v_addc_co_u32_e32 v1, vcc, 0, v1, vcc
	s_setpc_b64 s[30:31]
