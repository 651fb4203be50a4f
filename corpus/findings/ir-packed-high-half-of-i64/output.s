f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_pk_add_f32 v[0:1], v[0:1], v[2:3] op_sel:[1,0]
	s_setpc_b64 s[30:31]
