f6089:                                  ; @f6089
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_add_u32_e32 v0, s32, v0
	v_add_u32_e64 v0, v0, 0 clamp
	s_setpc_b64 s[30:31]
