f951:                                   ; @f951
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_ashr_pk_u8_i32 v0, v2, v0, v1
	s_setpc_b64 s[30:31]
