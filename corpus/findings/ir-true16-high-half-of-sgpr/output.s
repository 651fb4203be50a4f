f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_cmp_lt_f16_e32 vcc_lo, s0, v0.l
	v_cndmask_b32_e64 v2, 0, 1, vcc_lo
	v_cmp_lt_f16_e32 vcc_lo, s0, v0.h
	s_delay_alu instid0(VALU_DEP_2)
	v_mov_b32_e32 v0, v2
	v_cndmask_b32_e64 v1, 0, 1, vcc_lo
	s_setpc_b64 s[30:31]
