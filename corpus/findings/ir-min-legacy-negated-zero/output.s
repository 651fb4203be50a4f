f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_max_legacy_f32_e64 v0, v0, 0
	v_xor_b32_e32 v0, 0x80000000, v0
	s_setpc_b64 s[30:31]
