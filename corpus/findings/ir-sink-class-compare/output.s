f:                                      ; @f
; %bb.0:                                ; %bb0
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_and_b32 s4, 1, s16
	v_and_b32_e32 v2, 1, v2
	v_cmp_ne_u32_e64 s5, 0, s4
	s_mov_b32 s4, exec_lo
	v_cmpx_ne_u32_e32 0, v2
; %bb.1:                                ; %bb1
	v_cmp_class_f16_e64 s6, v0, 0x161
	s_and_b32 s5, s6, s5
	v_mov_b32_e32 v1, s5
; %bb.2:                                ; %bb2
	s_or_b32 exec_lo, exec_lo, s4
	v_mov_b32_e32 v0, v1
	s_setpc_b64 s[30:31]
