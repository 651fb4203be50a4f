f16612:                                 ; @f16612
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	v_bitop3_b16 v0, v0, v2, v1 bitop3:0x4e
	s_set_pc_i64 s[30:31]
