f5969:                                  ; @f5969
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	scratch_store_b32 off, v1, s32          ; 4-byte Folded Spill
	v_mov_b32_e32 v1, v0
	scratch_load_b32 v0, off, s32           ; 4-byte Folded Reload
                                        ; kill: def $vgpr1 killed $vgpr1 def $vgpr1_vgpr2 killed $exec
	s_waitcnt vmcnt(0)
	v_mov_b32_e32 v2, v0
	v_mov_b16_e32 v0.l, v1.l
	s_mov_b32 s0, 0x10203
	v_perm_b32 v0, 0, v0, s0
	v_mov_b16_e32 v1.l, v2.l
	v_perm_b32 v1, 0, v1, s0
                                        ; kill: def $vgpr1 killed $vgpr1 def $vgpr1_vgpr2 killed $exec
	v_mov_b32_e32 v2, v0
	v_mov_b32_e32 v0, v1
	s_mov_b32 s0, 32
	v_lshrrev_b64 v[1:2], s0, v[1:2]
                                        ; kill: def $vgpr1 killed $vgpr1 killed $vgpr1_vgpr2 killed $exec
	s_setpc_b64 s[30:31]
