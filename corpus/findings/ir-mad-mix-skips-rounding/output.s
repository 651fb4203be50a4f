f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_mad_mix_f32 v0, v1, v0, v2 op_sel_hi:[1,1,0]
	s_setpc_b64 s[30:31]
