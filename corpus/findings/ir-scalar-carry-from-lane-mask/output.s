f5892:                                  ; @f5892
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_cmp_ge_i32 s19, s16
	v_mov_b32_e32 v0, s18
	s_cselect_b64 s[4:5], -1, 0
	v_cmp_ngt_f16_e32 vcc, s17, v0
	s_xor_b64 s[4:5], s[4:5], vcc
	s_addc_u32 s4, s20, 0
	v_mov_b32_e32 v0, s4
	s_setpc_b64 s[30:31]
