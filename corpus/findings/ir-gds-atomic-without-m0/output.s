f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	ds_add_rtn_u32 v0, v0, v1 gds
	s_waitcnt expcnt(0) lgkmcnt(0)
	s_setpc_b64 s[30:31]
