f:                                      ; @f
; %bb.0:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_mov_b32 s0, s33
	s_mov_b32 s33, s32
	s_xor_saveexec_b32 s4, -1
	s_clause 0x1f                           ; 128-byte Folded Spill
	scratch_store_b32 off, v0, s33 offset:4
	scratch_store_b32 off, v1, s33 offset:8
	scratch_store_b32 off, v2, s33 offset:12
	scratch_store_b32 off, v3, s33 offset:16
	scratch_store_b32 off, v4, s33 offset:20
	scratch_store_b32 off, v5, s33 offset:24
	scratch_store_b32 off, v6, s33 offset:28
	scratch_store_b32 off, v7, s33 offset:32
	scratch_store_b32 off, v8, s33 offset:36
	scratch_store_b32 off, v9, s33 offset:40
	scratch_store_b32 off, v10, s33 offset:44
	scratch_store_b32 off, v11, s33 offset:48
	scratch_store_b32 off, v12, s33 offset:52
	scratch_store_b32 off, v13, s33 offset:56
	scratch_store_b32 off, v14, s33 offset:60
	scratch_store_b32 off, v15, s33 offset:64
	scratch_store_b32 off, v16, s33 offset:68
	scratch_store_b32 off, v17, s33 offset:72
	scratch_store_b32 off, v18, s33 offset:76
	scratch_store_b32 off, v19, s33 offset:80
	scratch_store_b32 off, v20, s33 offset:84
	scratch_store_b32 off, v21, s33 offset:88
	scratch_store_b32 off, v22, s33 offset:92
	scratch_store_b32 off, v23, s33 offset:96
	scratch_store_b32 off, v24, s33 offset:100
	scratch_store_b32 off, v25, s33 offset:104
	scratch_store_b32 off, v26, s33 offset:108
	scratch_store_b32 off, v27, s33 offset:112
	scratch_store_b32 off, v28, s33 offset:116
	scratch_store_b32 off, v29, s33 offset:120
	scratch_store_b32 off, v30, s33 offset:124
	scratch_store_b32 off, v31, s33 offset:128
	s_clause 0x1f                           ; 128-byte Folded Spill
	scratch_store_b32 off, v32, s33 offset:132
	scratch_store_b32 off, v33, s33 offset:136
	scratch_store_b32 off, v34, s33 offset:140
	scratch_store_b32 off, v35, s33 offset:144
	scratch_store_b32 off, v36, s33 offset:148
	scratch_store_b32 off, v37, s33 offset:152
	scratch_store_b32 off, v38, s33 offset:156
	scratch_store_b32 off, v39, s33 offset:160
	scratch_store_b32 off, v48, s33 offset:164
	scratch_store_b32 off, v49, s33 offset:168
	scratch_store_b32 off, v50, s33 offset:172
	scratch_store_b32 off, v51, s33 offset:176
	scratch_store_b32 off, v52, s33 offset:180
	scratch_store_b32 off, v53, s33 offset:184
	scratch_store_b32 off, v54, s33 offset:188
	scratch_store_b32 off, v55, s33 offset:192
	scratch_store_b32 off, v64, s33 offset:196
	scratch_store_b32 off, v65, s33 offset:200
	scratch_store_b32 off, v66, s33 offset:204
	scratch_store_b32 off, v67, s33 offset:208
	scratch_store_b32 off, v68, s33 offset:212
	scratch_store_b32 off, v69, s33 offset:216
	scratch_store_b32 off, v70, s33 offset:220
	scratch_store_b32 off, v71, s33 offset:224
	scratch_store_b32 off, v80, s33 offset:228
	scratch_store_b32 off, v81, s33 offset:232
	scratch_store_b32 off, v82, s33 offset:236
	scratch_store_b32 off, v83, s33 offset:240
	scratch_store_b32 off, v84, s33 offset:244
	scratch_store_b32 off, v85, s33 offset:248
	scratch_store_b32 off, v86, s33 offset:252
	scratch_store_b32 off, v87, s33 offset:256
	s_clause 0x1f                           ; 128-byte Folded Spill
	scratch_store_b32 off, v96, s33 offset:260
	scratch_store_b32 off, v97, s33 offset:264
	scratch_store_b32 off, v98, s33 offset:268
	scratch_store_b32 off, v99, s33 offset:272
	scratch_store_b32 off, v100, s33 offset:276
	scratch_store_b32 off, v101, s33 offset:280
	scratch_store_b32 off, v102, s33 offset:284
	scratch_store_b32 off, v103, s33 offset:288
	scratch_store_b32 off, v112, s33 offset:292
	scratch_store_b32 off, v113, s33 offset:296
	scratch_store_b32 off, v114, s33 offset:300
	scratch_store_b32 off, v115, s33 offset:304
	scratch_store_b32 off, v116, s33 offset:308
	scratch_store_b32 off, v117, s33 offset:312
	scratch_store_b32 off, v118, s33 offset:316
	scratch_store_b32 off, v119, s33 offset:320
	scratch_store_b32 off, v128, s33 offset:324
	scratch_store_b32 off, v129, s33 offset:328
	scratch_store_b32 off, v130, s33 offset:332
	scratch_store_b32 off, v131, s33 offset:336
	scratch_store_b32 off, v132, s33 offset:340
	scratch_store_b32 off, v133, s33 offset:344
	scratch_store_b32 off, v134, s33 offset:348
	scratch_store_b32 off, v135, s33 offset:352
	scratch_store_b32 off, v144, s33 offset:356
	scratch_store_b32 off, v145, s33 offset:360
	scratch_store_b32 off, v146, s33 offset:364
	scratch_store_b32 off, v147, s33 offset:368
	scratch_store_b32 off, v148, s33 offset:372
	scratch_store_b32 off, v149, s33 offset:376
	scratch_store_b32 off, v150, s33 offset:380
	scratch_store_b32 off, v151, s33 offset:384
	s_clause 0x1f                           ; 128-byte Folded Spill
	scratch_store_b32 off, v160, s33 offset:388
	scratch_store_b32 off, v161, s33 offset:392
	scratch_store_b32 off, v162, s33 offset:396
	scratch_store_b32 off, v163, s33 offset:400
	scratch_store_b32 off, v164, s33 offset:404
	scratch_store_b32 off, v165, s33 offset:408
	scratch_store_b32 off, v166, s33 offset:412
	scratch_store_b32 off, v167, s33 offset:416
	scratch_store_b32 off, v176, s33 offset:420
	scratch_store_b32 off, v177, s33 offset:424
	scratch_store_b32 off, v178, s33 offset:428
	scratch_store_b32 off, v179, s33 offset:432
	scratch_store_b32 off, v180, s33 offset:436
	scratch_store_b32 off, v181, s33 offset:440
	scratch_store_b32 off, v182, s33 offset:444
	scratch_store_b32 off, v183, s33 offset:448
	scratch_store_b32 off, v192, s33 offset:452
	scratch_store_b32 off, v193, s33 offset:456
	scratch_store_b32 off, v194, s33 offset:460
	scratch_store_b32 off, v195, s33 offset:464
	scratch_store_b32 off, v196, s33 offset:468
	scratch_store_b32 off, v197, s33 offset:472
	scratch_store_b32 off, v198, s33 offset:476
	scratch_store_b32 off, v199, s33 offset:480
	scratch_store_b32 off, v208, s33 offset:484
	scratch_store_b32 off, v209, s33 offset:488
	scratch_store_b32 off, v210, s33 offset:492
	scratch_store_b32 off, v211, s33 offset:496
	scratch_store_b32 off, v212, s33 offset:500
	scratch_store_b32 off, v213, s33 offset:504
	scratch_store_b32 off, v214, s33 offset:508
	scratch_store_b32 off, v215, s33 offset:512
	s_clause 0xf                            ; 64-byte Folded Spill
	scratch_store_b32 off, v224, s33 offset:516
	scratch_store_b32 off, v225, s33 offset:520
	scratch_store_b32 off, v226, s33 offset:524
	scratch_store_b32 off, v227, s33 offset:528
	scratch_store_b32 off, v228, s33 offset:532
	scratch_store_b32 off, v229, s33 offset:536
	scratch_store_b32 off, v230, s33 offset:540
	scratch_store_b32 off, v231, s33 offset:544
	scratch_store_b32 off, v240, s33 offset:548
	scratch_store_b32 off, v241, s33 offset:552
	scratch_store_b32 off, v242, s33 offset:556
	scratch_store_b32 off, v243, s33 offset:560
	scratch_store_b32 off, v244, s33 offset:564
	scratch_store_b32 off, v245, s33 offset:568
	scratch_store_b32 off, v246, s33 offset:572
	scratch_store_b32 off, v247, s33 offset:576
	s_mov_b32 exec_lo, -1
	scratch_store_b32 off, v40, s33         ; 4-byte Folded Spill
	v_writelane_b32 v40, s0, 3
	s_mov_b32 s1, g@abs32@hi
	s_mov_b32 s0, g@abs32@lo
	s_addk_i32 s32, 0x250
	v_writelane_b32 v40, s4, 0
	v_writelane_b32 v40, s30, 1
	v_writelane_b32 v40, s31, 2
	s_swappc_b64 s[30:31], s[0:1]
	s_delay_alu instid0(VALU_DEP_1)
	v_readlane_b32 s31, v40, 2
	v_readlane_b32 s30, v40, 1
	v_readlane_b32 s4, v40, 0
	v_readlane_b32 s0, v40, 3
	scratch_load_b32 v40, off, s33          ; 4-byte Folded Reload
	s_mov_b32 s32, s33
	s_xor_b32 exec_lo, s4, -1
	s_clause 0x1f                           ; 128-byte Folded Reload
	scratch_load_b32 v0, off, s33 offset:4
	scratch_load_b32 v1, off, s33 offset:8
	scratch_load_b32 v2, off, s33 offset:12
	scratch_load_b32 v3, off, s33 offset:16
	scratch_load_b32 v4, off, s33 offset:20
	scratch_load_b32 v5, off, s33 offset:24
	scratch_load_b32 v6, off, s33 offset:28
	scratch_load_b32 v7, off, s33 offset:32
	scratch_load_b32 v8, off, s33 offset:36
	scratch_load_b32 v9, off, s33 offset:40
	scratch_load_b32 v10, off, s33 offset:44
	scratch_load_b32 v11, off, s33 offset:48
	scratch_load_b32 v12, off, s33 offset:52
	scratch_load_b32 v13, off, s33 offset:56
	scratch_load_b32 v14, off, s33 offset:60
	scratch_load_b32 v15, off, s33 offset:64
	scratch_load_b32 v16, off, s33 offset:68
	scratch_load_b32 v17, off, s33 offset:72
	scratch_load_b32 v18, off, s33 offset:76
	scratch_load_b32 v19, off, s33 offset:80
	scratch_load_b32 v20, off, s33 offset:84
	scratch_load_b32 v21, off, s33 offset:88
	scratch_load_b32 v22, off, s33 offset:92
	scratch_load_b32 v23, off, s33 offset:96
	scratch_load_b32 v24, off, s33 offset:100
	scratch_load_b32 v25, off, s33 offset:104
	scratch_load_b32 v26, off, s33 offset:108
	scratch_load_b32 v27, off, s33 offset:112
	scratch_load_b32 v28, off, s33 offset:116
	scratch_load_b32 v29, off, s33 offset:120
	scratch_load_b32 v30, off, s33 offset:124
	scratch_load_b32 v31, off, s33 offset:128
	s_clause 0x1f                           ; 128-byte Folded Reload
	scratch_load_b32 v32, off, s33 offset:132
	scratch_load_b32 v33, off, s33 offset:136
	scratch_load_b32 v34, off, s33 offset:140
	scratch_load_b32 v35, off, s33 offset:144
	scratch_load_b32 v36, off, s33 offset:148
	scratch_load_b32 v37, off, s33 offset:152
	scratch_load_b32 v38, off, s33 offset:156
	scratch_load_b32 v39, off, s33 offset:160
	scratch_load_b32 v48, off, s33 offset:164
	scratch_load_b32 v49, off, s33 offset:168
	scratch_load_b32 v50, off, s33 offset:172
	scratch_load_b32 v51, off, s33 offset:176
	scratch_load_b32 v52, off, s33 offset:180
	scratch_load_b32 v53, off, s33 offset:184
	scratch_load_b32 v54, off, s33 offset:188
	scratch_load_b32 v55, off, s33 offset:192
	scratch_load_b32 v64, off, s33 offset:196
	scratch_load_b32 v65, off, s33 offset:200
	scratch_load_b32 v66, off, s33 offset:204
	scratch_load_b32 v67, off, s33 offset:208
	scratch_load_b32 v68, off, s33 offset:212
	scratch_load_b32 v69, off, s33 offset:216
	scratch_load_b32 v70, off, s33 offset:220
	scratch_load_b32 v71, off, s33 offset:224
	scratch_load_b32 v80, off, s33 offset:228
	scratch_load_b32 v81, off, s33 offset:232
	scratch_load_b32 v82, off, s33 offset:236
	scratch_load_b32 v83, off, s33 offset:240
	scratch_load_b32 v84, off, s33 offset:244
	scratch_load_b32 v85, off, s33 offset:248
	scratch_load_b32 v86, off, s33 offset:252
	scratch_load_b32 v87, off, s33 offset:256
	s_clause 0x1f                           ; 128-byte Folded Reload
	scratch_load_b32 v96, off, s33 offset:260
	scratch_load_b32 v97, off, s33 offset:264
	scratch_load_b32 v98, off, s33 offset:268
	scratch_load_b32 v99, off, s33 offset:272
	scratch_load_b32 v100, off, s33 offset:276
	scratch_load_b32 v101, off, s33 offset:280
	scratch_load_b32 v102, off, s33 offset:284
	scratch_load_b32 v103, off, s33 offset:288
	scratch_load_b32 v112, off, s33 offset:292
	scratch_load_b32 v113, off, s33 offset:296
	scratch_load_b32 v114, off, s33 offset:300
	scratch_load_b32 v115, off, s33 offset:304
	scratch_load_b32 v116, off, s33 offset:308
	scratch_load_b32 v117, off, s33 offset:312
	scratch_load_b32 v118, off, s33 offset:316
	scratch_load_b32 v119, off, s33 offset:320
	scratch_load_b32 v128, off, s33 offset:324
	scratch_load_b32 v129, off, s33 offset:328
	scratch_load_b32 v130, off, s33 offset:332
	scratch_load_b32 v131, off, s33 offset:336
	scratch_load_b32 v132, off, s33 offset:340
	scratch_load_b32 v133, off, s33 offset:344
	scratch_load_b32 v134, off, s33 offset:348
	scratch_load_b32 v135, off, s33 offset:352
	scratch_load_b32 v144, off, s33 offset:356
	scratch_load_b32 v145, off, s33 offset:360
	scratch_load_b32 v146, off, s33 offset:364
	scratch_load_b32 v147, off, s33 offset:368
	scratch_load_b32 v148, off, s33 offset:372
	scratch_load_b32 v149, off, s33 offset:376
	scratch_load_b32 v150, off, s33 offset:380
	scratch_load_b32 v151, off, s33 offset:384
	s_clause 0x1f                           ; 128-byte Folded Reload
	scratch_load_b32 v160, off, s33 offset:388
	scratch_load_b32 v161, off, s33 offset:392
	scratch_load_b32 v162, off, s33 offset:396
	scratch_load_b32 v163, off, s33 offset:400
	scratch_load_b32 v164, off, s33 offset:404
	scratch_load_b32 v165, off, s33 offset:408
	scratch_load_b32 v166, off, s33 offset:412
	scratch_load_b32 v167, off, s33 offset:416
	scratch_load_b32 v176, off, s33 offset:420
	scratch_load_b32 v177, off, s33 offset:424
	scratch_load_b32 v178, off, s33 offset:428
	scratch_load_b32 v179, off, s33 offset:432
	scratch_load_b32 v180, off, s33 offset:436
	scratch_load_b32 v181, off, s33 offset:440
	scratch_load_b32 v182, off, s33 offset:444
	scratch_load_b32 v183, off, s33 offset:448
	scratch_load_b32 v192, off, s33 offset:452
	scratch_load_b32 v193, off, s33 offset:456
	scratch_load_b32 v194, off, s33 offset:460
	scratch_load_b32 v195, off, s33 offset:464
	scratch_load_b32 v196, off, s33 offset:468
	scratch_load_b32 v197, off, s33 offset:472
	scratch_load_b32 v198, off, s33 offset:476
	scratch_load_b32 v199, off, s33 offset:480
	scratch_load_b32 v208, off, s33 offset:484
	scratch_load_b32 v209, off, s33 offset:488
	scratch_load_b32 v210, off, s33 offset:492
	scratch_load_b32 v211, off, s33 offset:496
	scratch_load_b32 v212, off, s33 offset:500
	scratch_load_b32 v213, off, s33 offset:504
	scratch_load_b32 v214, off, s33 offset:508
	scratch_load_b32 v215, off, s33 offset:512
	s_clause 0xf                            ; 64-byte Folded Reload
	scratch_load_b32 v224, off, s33 offset:516
	scratch_load_b32 v225, off, s33 offset:520
	scratch_load_b32 v226, off, s33 offset:524
	scratch_load_b32 v227, off, s33 offset:528
	scratch_load_b32 v228, off, s33 offset:532
	scratch_load_b32 v229, off, s33 offset:536
	scratch_load_b32 v230, off, s33 offset:540
	scratch_load_b32 v231, off, s33 offset:544
	scratch_load_b32 v240, off, s33 offset:548
	scratch_load_b32 v241, off, s33 offset:552
	scratch_load_b32 v242, off, s33 offset:556
	scratch_load_b32 v243, off, s33 offset:560
	scratch_load_b32 v244, off, s33 offset:564
	scratch_load_b32 v245, off, s33 offset:568
	scratch_load_b32 v246, off, s33 offset:572
	scratch_load_b32 v247, off, s33 offset:576
	s_mov_b32 exec_lo, s4
	s_mov_b32 s33, s0
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
