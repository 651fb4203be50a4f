f:                                      ; @f
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_expcnt 0x0
	s_wait_samplecnt 0x0
	s_wait_bvhcnt 0x0
	s_wait_kmcnt 0x0
	v_pk_add_f16 v0, v0, v1 op_sel_hi:[1,0] neg_lo:[0,1]
	s_setpc_b64 s[30:31]
