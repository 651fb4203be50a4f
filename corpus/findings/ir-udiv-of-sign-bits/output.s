f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_mov_b32 s4, s16
	s_mov_b32 s16, s4
	v_bfe_i32 v0, v0, 0, 16
	s_sext_i32_i8 s4, s16
	v_cvt_f32_u32_e64 v1, v0
	v_cvt_f32_u32_e64 v2, s4
	v_rcp_f32_e64 v0, v2
	v_mul_f32_e64 v0, v1, v0
	v_trunc_f32_e64 v0, v0
	v_mad_f32 v1, -v0, v2, v1
	v_cmp_ge_f32_e64 s[4:5], |v1|, v2
	s_mov_b32 s6, 1
	s_mov_b32 s7, 0
	v_mov_b32_e32 v1, s7
	v_mov_b32_e32 v2, s6
	v_cndmask_b32_e64 v1, v1, v2, s[4:5]
	v_cvt_u32_f32_e64 v0, v0
	v_add_u32_e64 v0, v0, v1
	s_mov_b32 s4, 0x7fff
	v_and_b32_e64 v0, v0, s4
	s_setpc_b64 s[30:31]
