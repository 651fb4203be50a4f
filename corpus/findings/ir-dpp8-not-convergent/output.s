f:                                      ; @f
; %bb.0:                                ; %bb0
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_and_b32_e32 v1, 1, v1
	s_mov_b32 s0, exec_lo
	s_delay_alu instid0(VALU_DEP_1)
	v_cmpx_eq_u32_e32 1, v1
; %bb.1:                                ; %bb1
	v_mov_b32_dpp v0, v0 dpp8:[0,0,0,0,0,0,0,0]
	v_mov_b32_e32 v1, 0
	ds_store_b32 v1, v0
; %bb.2:                                ; %bb2
	s_or_b32 exec_lo, exec_lo, s0
	v_mov_b32_e32 v0, v2
	s_waitcnt lgkmcnt(0)
	s_setpc_b64 s[30:31]
