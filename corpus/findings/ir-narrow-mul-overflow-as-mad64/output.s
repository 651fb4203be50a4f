f4310:                                  ; @f4310
; %bb.0:
	s_wait_loadcnt_dscnt 0x0
	s_wait_kmcnt 0x0
	s_mov_b32 s0, -1
	v_mad_nc_i64_i32 v[2:3], s0, v0, 0
	v_mov_b32_e32 v1, v2
	v_mov_b16_e64 v0.l, 15
	v_mov_b16_e32 v0.h, v1.l
	v_ashrrev_i16 v0.h, v0.l, v0.h
	v_mov_b32_e32 v1, v3
	v_mov_b16_e32 v0.l, v1.l
	v_cmp_ne_u16_e64 s0, v0.l, v0.h
	v_cndmask_b32_e64 v0, 0, 1, s0
	s_set_pc_i64 s[30:31]
