f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_lshrrev_b32_e32 v5, 16, v0
	v_cvt_f32_f16_e32 v5, v5
	v_lshrrev_b32_e32 v6, 16, v1
	v_cvt_f32_f16_e32 v0, v0
	v_cvt_f32_f16_e32 v6, v6
	v_cvt_f32_f16_e32 v1, v1
	v_cmp_ne_u32_e32 vcc, 1, v4
	v_cndmask_b32_e32 v5, 1.0, v5, vcc
	v_cmp_ne_u32_e32 vcc, 0, v4
	v_cndmask_b32_e32 v0, 1.0, v0, vcc
	v_cmp_ne_u32_e32 vcc, 3, v4
	v_cvt_f16_f32_e32 v5, v5
	v_cndmask_b32_e32 v6, 1.0, v6, vcc
	v_cmp_ne_u32_e32 vcc, 2, v4
	v_lshrrev_b32_e32 v7, 16, v2
	v_cvt_f16_f32_e32 v0, v0
	v_cvt_f16_f32_e32 v6, v6
	v_cndmask_b32_e32 v1, 1.0, v1, vcc
	v_cvt_f32_f16_e32 v7, v7
	v_cvt_f16_f32_e32 v1, v1
	v_lshrrev_b32_e32 v8, 16, v3
	v_cvt_f32_f16_e32 v2, v2
	v_cvt_f32_f16_e32 v8, v8
	v_lshlrev_b32_e32 v5, 16, v5
	v_cvt_f32_f16_e32 v3, v3
	v_or_b32_e32 v0, v0, v5
	v_lshlrev_b32_e32 v5, 16, v6
	v_cmp_ne_u32_e32 vcc, 5, v4
	v_or_b32_e32 v1, v1, v5
	v_cndmask_b32_e32 v5, 1.0, v7, vcc
	v_cmp_ne_u32_e32 vcc, 4, v4
	v_cndmask_b32_e32 v2, 1.0, v2, vcc
	v_cmp_ne_u32_e32 vcc, 7, v4
	v_cvt_f16_f32_e32 v5, v5
	v_cndmask_b32_e32 v6, 1.0, v8, vcc
	v_cmp_ne_u32_e32 vcc, 6, v4
	v_cvt_f16_f32_e32 v2, v2
	v_cvt_f16_f32_e32 v6, v6
	v_cndmask_b32_e32 v3, 1.0, v3, vcc
	v_cvt_f16_f32_e32 v3, v3
	v_lshlrev_b32_e32 v4, 16, v5
	v_or_b32_e32 v2, v2, v4
	v_lshlrev_b32_e32 v4, 16, v6
	v_or_b32_e32 v3, v3, v4
	s_setpc_b64 s[30:31]
