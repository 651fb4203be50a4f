f:                                      ; @f
; %bb.0:                                ; %bb0
	s_wait_loadcnt_dscnt 0x0
	s_wait_expcnt 0x0
	s_wait_samplecnt 0x0
	s_wait_bvhcnt 0x0
	s_wait_kmcnt 0x0
	v_and_b32_e32 v0, 1, v0
	s_mov_b32 s1, 0x477fe000
	s_mov_b32 s2, exec_lo
	s_delay_alu instid0(VALU_DEP_1)
	v_cmpx_ne_u32_e32 0, v0
; %bb.1:                                ; %bb1
	s_mov_b32 s1, s0
; %bb.2:                                ; %bb2
	s_wait_alu depctr_sa_sdst(0)
	s_or_b32 exec_lo, exec_lo, s2
	v_mov_b32_e32 v0, s1
	s_setpc_b64 s[30:31]
