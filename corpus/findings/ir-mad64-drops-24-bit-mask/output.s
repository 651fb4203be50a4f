f:                                      ; @f
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_expcnt 0x0
	s_wait_samplecnt 0x0
	s_wait_bvhcnt 0x0
	s_wait_kmcnt 0x0
	v_mad_co_u64_u32 v[0:1], null, v0, 4, v[2:3]
	s_setpc_b64 s[30:31]
