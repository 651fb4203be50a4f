f1777:                                  ; @f1777
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_bfe_i32 v1, v1, 0, 24
	v_bfe_i32 v0, v0, 0, 24
	v_ashrrev_i32_e32 v1, 16, v1
	v_lshlrev_b32_e32 v1, 16, v1
	v_or_b32_sdwa v0, v1, sext(v0) dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:DWORD src1_sel:WORD_1
	s_setpc_b64 s[30:31]
