f10824:                                 ; @f10824
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_mov_b32_e32 v0, 0.5
	s_set_pc_i64 s[30:31]
