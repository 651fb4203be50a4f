f:                                      ; @f
; %bb.0:                                ; %bb0
	s_wait_loadcnt_dscnt 0x0
	s_wait_expcnt 0x0
	s_wait_samplecnt 0x0
	s_wait_bvhcnt 0x0
	s_wait_kmcnt 0x0
	v_and_b32_e32 v4, 1, v4
	s_delay_alu instid0(VALU_DEP_1)
	v_cmp_ne_u32_e32 vcc_lo, 0, v4
	s_xor_b32 s1, vcc_lo, -1
	s_wait_alu depctr_sa_sdst(0)
	s_and_saveexec_b32 s0, s1
; %bb.1:                                ; %bb1
	v_permlane16_var_b32 v1, v0, v2
	s_delay_alu instid0(VALU_DEP_1)
	v_mov_b32_e32 v3, v1
; %bb.2:                                ; %bb2
	s_wait_alu depctr_sa_sdst(0)
	s_or_b32 exec_lo, exec_lo, s0
	s_delay_alu instid0(VALU_DEP_1)
	v_mov_b32_e32 v0, v3
	s_setpc_b64 s[30:31]
