f:                                      ; @f
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	global_store_b32 v0, v1, s[0:1]
	s_set_pc_i64 s[30:31]
