f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_xor_saveexec_b32 s4, -1
	buffer_store_dword v2, off, s[0:3], s32 ; 4-byte Folded Spill
	s_mov_b32 exec_lo, s4
	v_writelane_b32 v2, s36, 0
	s_mov_b32 m0, s16
	s_mov_b64 s[46:47], 6
	s_mov_b64 s[44:45], 5
	s_mov_b64 s[42:43], 4
	v_writelane_b32 v2, s37, 1
	s_mov_b64 s[36:37], 1
	s_mov_b64 s[40:41], 3
	v_writelane_b32 v2, s38, 2
	v_writelane_b32 v2, s39, 3
	s_mov_b64 s[38:39], 2
	v_writelane_b32 v2, s48, 4
	v_writelane_b32 v2, s49, 5
	s_mov_b64 s[48:49], 7
	v_writelane_b32 v2, s50, 6
	v_writelane_b32 v2, s51, 7
	s_mov_b64 s[50:51], 8
	s_movrels_b64 s[4:5], s[36:37]
	v_mov_b32_e32 v0, s4
	v_mov_b32_e32 v1, s5
	v_readlane_b32 s51, v2, 7
	v_readlane_b32 s50, v2, 6
	v_readlane_b32 s49, v2, 5
	v_readlane_b32 s48, v2, 4
	v_readlane_b32 s39, v2, 3
	v_readlane_b32 s38, v2, 2
	v_readlane_b32 s37, v2, 1
	v_readlane_b32 s36, v2, 0
	s_xor_saveexec_b32 s4, -1
	buffer_load_dword v2, off, s[0:3], s32  ; 4-byte Folded Reload
	s_mov_b32 exec_lo, s4
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
