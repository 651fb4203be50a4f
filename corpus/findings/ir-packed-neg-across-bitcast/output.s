f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mov_b32_e32 v3, v2
	v_mov_b32_e32 v2, v1
	v_pk_add_f32 v[0:1], v[0:1], v[2:3] op_sel_hi:[0,1] neg_lo:[1,0] neg_hi:[1,0]
	s_setpc_b64 s[30:31]
