f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_mov_b32 s4, s16
                                        ; kill: def $sgpr4 killed $sgpr4 def $sgpr4_sgpr5
	s_mov_b32 s5, s17
                                        ; implicit-def: $sgpr6
                                        ; kill: def $sgpr4 killed $sgpr4 def $sgpr4_sgpr5 killed $sgpr4_sgpr5
	s_mov_b32 s5, s6
	s_bfe_i64 s[6:7], s[4:5], 0x3d0000
	s_mov_b32 s5, s6
	s_mov_b32 s4, s7
	v_mov_b32_e32 v0, s5
	v_mov_b32_e32 v1, s4
	s_setpc_b64 s[30:31]
