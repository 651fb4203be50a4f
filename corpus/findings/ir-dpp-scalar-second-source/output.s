f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_add3_u32_e64_dpp v0, v0, s0, v1 quad_perm:[1,0,0,0] row_mask:0xf bank_mask:0xf bound_ctrl:1
	s_setpc_b64 s[30:31]
