f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mov_b32_e32 v0, s18
	v_mov_b32_e32 v1, 0xc0c0400
	v_perm_b32 v2, s16, v0, v1
	v_mov_b32_e32 v0, s17
	v_perm_b32 v1, s16, v0, v1
	v_mov_b32_e32 v0, s19
	v_dot4c_i32_i8_e32 v0, v1, v2
	s_setpc_b64 s[30:31]
