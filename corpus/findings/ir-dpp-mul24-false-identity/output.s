f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mul_u32_u24_dpp v1, v0, v1 row_shl:1 row_mask:0x1 bank_mask:0x5
	v_mov_b32_e32 v0, v1
	s_setpc_b64 s[30:31]
