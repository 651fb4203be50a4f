f:                                      ; @f
; %bb.0:                                ; %bb0
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_xor_saveexec_b32 s0, -1
	scratch_store_b32 off, v10, s32 offset:60 ; 4-byte Folded Spill
	s_mov_b32 exec_lo, s0
	scratch_store_b32 off, v0, s32 offset:40 ; 4-byte Folded Spill
	scratch_store_b32 off, v1, s32 offset:36 ; 4-byte Folded Spill
	scratch_store_b32 off, v2, s32 offset:32 ; 4-byte Folded Spill
	scratch_store_b32 off, v3, s32 offset:28 ; 4-byte Folded Spill
	scratch_store_b32 off, v4, s32 offset:24 ; 4-byte Folded Spill
	scratch_store_b32 off, v5, s32 offset:20 ; 4-byte Folded Spill
	scratch_store_b32 off, v6, s32 offset:16 ; 4-byte Folded Spill
	scratch_store_b32 off, v7, s32 offset:12 ; 4-byte Folded Spill
	scratch_store_b32 off, v8, s32 offset:8 ; 4-byte Folded Spill
	scratch_store_b32 off, v9, s32 offset:4 ; 4-byte Folded Spill
	s_mov_b32 s0, 0
                                        ; implicit-def: $sgpr1
                                        ; implicit-def: $sgpr1
                                        ; implicit-def: $vgpr10 : SGPR spill to VGPR lane
	v_writelane_b32 v10, s0, 0
	s_or_saveexec_b32 s6, -1
	scratch_store_b32 off, v10, s32         ; 4-byte Folded Spill
	s_mov_b32 exec_lo, s6
.LBB0_1:                                ; %bb1
                                        ; =>This Inner Loop Header: Depth=1
	s_or_saveexec_b32 s6, -1
	scratch_load_b32 v10, off, s32          ; 4-byte Folded Reload
	s_mov_b32 exec_lo, s6
	s_waitcnt vmcnt(0)
	v_readlane_b32 s4, v10, 0
	v_readlane_b32 s1, v10, 1
	v_readlane_b32 s2, v10, 2
	scratch_load_b32 v3, off, s32 offset:20 ; 4-byte Folded Reload
	scratch_load_b32 v2, off, s32 offset:24 ; 4-byte Folded Reload
	scratch_load_b32 v5, off, s32 offset:12 ; 4-byte Folded Reload
	scratch_load_b32 v4, off, s32 offset:16 ; 4-byte Folded Reload
	scratch_load_b32 v1, off, s32 offset:36 ; 4-byte Folded Reload
	scratch_load_b32 v6, off, s32 offset:28 ; 4-byte Folded Reload
	scratch_load_b32 v0, off, s32 offset:40 ; 4-byte Folded Reload
	scratch_load_b32 v7, off, s32 offset:32 ; 4-byte Folded Reload
	s_waitcnt vmcnt(0)
	v_add_co_u32 v0, s0, v0, v7
	v_add_co_ci_u32_e64 v6, s0, v1, v6, s0
                                        ; kill: def $vgpr0 killed $vgpr0 def $vgpr0_vgpr1 killed $exec
	v_mov_b32_e32 v1, v6
	v_mov_b16_e32 v4.h, v5.l
	v_add_nc_u16 v4.l, v4.l, v4.h
	v_and_b16 v4.l, 1, v4.l
	v_cmp_ne_u16_e64 s3, 0, v4.l
	v_mov_b16_e32 v2.h, v3.l
	v_add_nc_u16 v2.l, v2.l, v2.h
	s_mov_b32 s0, 1
	v_mov_b32_e32 v3, s0
	v_xor_b32_e64 v2, v2, v3
                                        ; kill: def $vgpr2_lo16 killed $vgpr2_lo16 killed $vgpr2 killed $exec
	v_and_b16 v2.l, 1, v2.l
	v_cmp_ne_u16_e64 s0, 0, v2.l
	s_or_b32 s0, s0, s4
	s_and_not1_b32 s1, s1, exec_lo
	s_and_b32 s3, exec_lo, s3
	s_or_b32 s1, s1, s3
	s_and_not1_b32 s2, s2, exec_lo
	s_and_b32 s3, exec_lo, s1
	s_or_b32 s2, s2, s3
	v_writelane_b32 v10, s2, 3
	v_writelane_b32 v10, s2, 2
	v_writelane_b32 v10, s1, 1
	s_mov_b32 s1, s0
	v_writelane_b32 v10, s1, 0
	scratch_store_b64 off, v[0:1], s32 offset:44 ; 8-byte Folded Spill
	s_mov_b32 s1, s0
	v_writelane_b32 v10, s1, 4
	s_or_saveexec_b32 s6, -1
	scratch_store_b32 off, v10, s32         ; 4-byte Folded Spill
	s_mov_b32 exec_lo, s6
	s_and_not1_b32 exec_lo, exec_lo, s0
	s_cbranch_execnz .LBB0_1
; %bb.2:                                ; %bb2
	s_or_saveexec_b32 s6, -1
	scratch_load_b32 v10, off, s32          ; 4-byte Folded Reload
	s_mov_b32 exec_lo, s6
	s_waitcnt vmcnt(0)
	v_readlane_b32 s0, v10, 4
	v_readlane_b32 s1, v10, 3
	scratch_load_b64 v[0:1], off, s32 offset:44 ; 8-byte Folded Reload
	s_waitcnt vmcnt(0)
	scratch_store_b64 off, v[0:1], s32 offset:52 ; 8-byte Folded Spill
	v_writelane_b32 v10, s1, 5
	s_or_saveexec_b32 s6, -1
	scratch_store_b32 off, v10, s32         ; 4-byte Folded Spill
	s_mov_b32 exec_lo, s6
	s_or_b32 exec_lo, exec_lo, s0
; %bb.3:                                ; %bb2
	s_or_saveexec_b32 s6, -1
	scratch_load_b32 v10, off, s32          ; 4-byte Folded Reload
	s_mov_b32 exec_lo, s6
	s_waitcnt vmcnt(0)
	v_readlane_b32 s0, v10, 5
	scratch_load_b64 v[3:4], off, s32 offset:52 ; 8-byte Folded Reload
	scratch_load_b32 v0, off, s32 offset:8  ; 4-byte Folded Reload
	scratch_load_b32 v1, off, s32 offset:4  ; 4-byte Folded Reload
	s_waitcnt vmcnt(0)
	v_cndmask_b32_e64 v2, v0, v1, s0
	v_mov_b32_e32 v0, v3
	v_mov_b32_e32 v1, v4
	s_xor_saveexec_b32 s0, -1
	scratch_load_b32 v10, off, s32 offset:60 ; 4-byte Folded Reload
	s_mov_b32 exec_lo, s0
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
