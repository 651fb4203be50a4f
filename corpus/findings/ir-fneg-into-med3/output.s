f:                                      ; @f
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_expcnt 0x0
	s_wait_samplecnt 0x0
	s_wait_bvhcnt 0x0
	s_wait_kmcnt 0x0
	v_med3_num_f32 v0, -v1, -v0, 0xc2fe0000
	s_setpc_b64 s[30:31]
