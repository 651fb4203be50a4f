f:                                      ; @f
; %bb.0:                                ; %bb0
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_xor_saveexec_b64 s[4:5], -1
	buffer_store_dword v1, off, s[0:3], s32 ; 4-byte Folded Spill
	s_mov_b64 exec, s[4:5]
	v_and_b32_e64 v0, 1, v0
	v_cmp_eq_u32_e64 s[4:5], v0, 1
	s_mov_b64 s[6:7], s[4:5]
                                        ; implicit-def: $vgpr1 : SGPR spill to VGPR lane
	v_writelane_b32 v1, s6, 0
	v_writelane_b32 v1, s7, 1
	s_mov_b64 s[6:7], -1
	s_xor_b64 s[6:7], s[4:5], s[6:7]
	s_mov_b64 s[4:5], exec
	v_writelane_b32 v1, s4, 2
	v_writelane_b32 v1, s5, 3
	s_or_saveexec_b64 s[10:11], -1
	v_accvgpr_write_b32 a0, v1              ;  Reload Reuse
	s_mov_b64 exec, s[10:11]
	s_and_b64 s[4:5], s[4:5], s[6:7]
	s_mov_b64 exec, s[4:5]
	s_cbranch_execz .LBB0_2
; %bb.1:                                ; %bb1
.LBB0_2:                                ; %bb2
	s_or_saveexec_b64 s[10:11], -1
	v_accvgpr_read_b32 v1, a0               ;  Reload Reuse
	s_mov_b64 exec, s[10:11]
	v_readlane_b32 s6, v1, 2
	v_readlane_b32 s7, v1, 3
	s_or_b64 exec, exec, s[6:7]
	v_readlane_b32 s4, v1, 0
	v_readlane_b32 s5, v1, 1
	v_cndmask_b32_e64 v0, 0, 1, s[4:5]
	s_xor_saveexec_b64 s[4:5], -1
	buffer_load_dword v1, off, s[0:3], s32  ; 4-byte Folded Reload
	s_mov_b64 exec, s[4:5]
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
