; What the hardware and the header give a function: IDs, pointers and arguments.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx942
; llc: -mcpu=gfx1200
; llc: -mcpu=gfx1250
; llc: -mcpu=gfx1010 -mtriple=amdgcn-unknown-unknown
; llc: -mcpu=gfx1201 -mtriple=amdgcn-amd-amdpal

declare void @callee()

; proved on gfx900 gfx942
; proved
;   both: id.x => id.y
; proved on gfx900 gfx942
;   both: id.x => id.z
; refuted on gfx900 gfx942
;   source: id.x => id.y
; proved
;   source: %id, 4095 => %id, 1023
; refuted
;   source: %id, 4095 => %id, 511
; proved
;   both: %out) { => %out) "amdgpu-flat-work-group-size"="1,512" {
;   source: %id, 4095 => %id, 511
; refuted
;   both: %out) { => %out) "amdgpu-flat-work-group-size"="1,512" {
;   source: %id, 4095 => %id, 255
; proved
;   both: %out) { => %out) "amdgpu-flat-work-group-size"="1,100" {
;   source: and i32 %id, 4095 => call i32 @llvm.umin.i32(i32 %id, i32 99)
; refuted
;   both: %out) { => %out) "amdgpu-flat-work-group-size"="1,100" {
;   source: and i32 %id, 4095 => call i32 @llvm.umin.i32(i32 %id, i32 98)
; proved
;   both: %out) { => %out) !reqd_work_group_size !{i32 8, i32 1, i32 8} {
;   both: id.x => id.y
; refuted
;   both: id.x => id.y
;   drop: workItemIDY
; proved
;   drop: workItemIDY
; refuted
;   code: workItemIDX:     { reg: '$vgpr0' => workItemIDX: { reg: '$vgpr3'
; unknown: fewer bytes of arguments
;   code: explicitKernArgSize: 4 => explicitKernArgSize: 2
define amdgpu_kernel void @item_of_kernel(ptr addrspace(3) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x = and i32 %id, 4095
  call void asm sideeffect "; $0", "v"(i32 %x)
  ret void
}

; proved
; proved
;   both: id.y => id.z
; refuted
;   source: id.y => id.x
; A caller may leave anything beside the IDs.
; refuted
;   both: id.y => id.z
;   code: 20, 10, => 20, 11,
define i32 @item_of_function() {
  %id = call i32 @llvm.amdgcn.workitem.id.y()
  ret i32 %id
}

; proved on gfx900 gfx942
; unknown on gfx900 gfx942: does not ask for
;   drop: workItemIDY
; refuted
;   source: () { => () "amdgpu-implicitarg-num-bytes"="0" {
; unknown on gfx1200: ID in Z
;   source: () { => () "amdgpu-no-workgroup-id-z" "amdgpu-no-cluster-id-z" {
define amdgpu_kernel void @hands_on() {
  call void @callee()
  ret void
}

; proved
;   source: () { => () "amdgpu-implicitarg-num-bytes"="0" {
; proved on gfx1200
;   source: () { => () "amdgpu-no-workgroup-id-z" "amdgpu-no-cluster-id-z" {
define amdgpu_kernel void @needs_nothing() {
  ret void
}

; In whole rows, the low bits of X are the lane's number, and the rest is uniform.
; proved
;   source: and i32 %id, 63 => add i32 %lane, 0
; refuted
;   both: i32 128, i32 2 => i32 96, i32 2
;   source: and i32 %id, 63 => add i32 %lane, 0
; proved
;   both: i32 128, i32 2 => i32 96, i32 1
;   source: and i32 %id, 63 => add i32 %lane, 0
; proved
;   both: i32 128, i32 2 => i32 16, i32 1
;   source: and i32 %id, 63 => add i32 %lane, 0
; proved
;   both: i32 128, i32 2 => i32 12, i32 1
;   source: and i32 %id, 63 => add i32 %lane, 0
; refuted
;   both: i32 128, i32 2 => i32 16, i32 1
;   source: %id, 63 => %id, 7
; refuted
;   both: !reqd_work_group_size !{i32 128, i32 2, i32 1} =>
;   source: and i32 %id, 63 => add i32 %lane, 0
; proved
;   both: and i32 %id, 63 => call i32 @llvm.amdgcn.workitem.id.y()
;   source: "v"(i32 %x) => "v"(i32 %first)
; refuted
;   both: i32 128, i32 2 => i32 32, i32 2
;   both: and i32 %id, 63 => call i32 @llvm.amdgcn.workitem.id.y()
;   source: "v"(i32 %x) => "v"(i32 %first)
; proved
;   both: i32 128, i32 2 => i32 1, i32 1
;   both: and i32 %id, 63 => add i32 %lane, 0
;   source: "v"(i32 %x) => "v"(i32 0)
; A row that is shorter than the wave leaves the other lanes off.
; proved
;   both: i32 128, i32 2 => i32 16, i32 1
;   both: and i32 %id, 63 => add i32 %lane, %id
;   source: add i32 %lane, %id => shl i32 %id, 1
define amdgpu_kernel void @rows() !reqd_work_group_size !{i32 128, i32 2, i32 1} {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %x = and i32 %id, 63
  %first = call i32 @llvm.amdgcn.readfirstlane(i32 %x)
  call void asm sideeffect "; $0", "v"(i32 %x)
  ret void
}

; proved on gfx900 gfx1200
; unsupported on gfx1250
; proved on gfx900 gfx1200
;   both: id.y => id.x
; proved on gfx900 gfx1200
;   both: id.y => id.z
; refuted on gfx900 gfx1200
;   source: id.y => id.z
; The ID moves to another register.
; proved
;   source: () { => () "amdgpu-no-dispatch-ptr" {
; refuted
;   source: () { => () "amdgpu-no-workgroup-id-y" "amdgpu-no-cluster-id-y" {
; proved on gfx1200
;   both: () { => () "amdgpu-no-workgroup-id-z" "amdgpu-no-cluster-id-z" {
; refuted on gfx1200
;   code: 65535 => -1
; refuted on gfx1200
;   both: () { => () "amdgpu-no-workgroup-id-z" {
;   code: 65535 => -1
; unknown on gfx1200: ID in Z
;   both: id.y => id.z
;   source: () { => () "amdgpu-no-workgroup-id-z" "amdgpu-no-cluster-id-z" {
; proved on gfx1201
;   both: amdgpu_kernel => amdgpu_cs
; refuted on gfx1201
;   both: amdgpu_kernel => amdgpu_cs
;   code: 65535 => -1
; refuted on gfx1201
;   both: amdgpu_kernel => amdgpu_cs
;   both: id.y => id.z
;   source: (i32 %id) => (i32 0)
define amdgpu_kernel void @group() {
  %id = call i32 @llvm.amdgcn.workgroup.id.y()
  call void asm sideeffect "; $0", "s"(i32 %id)
  ret void
}

; proved on gfx900 gfx1010
; proved
;   both: implicitarg => dispatch
; proved
;   both: implicitarg => queue
; proved
;   both: implicitarg => kernarg.segment
; proved
;   both: amdgpu_kernel =>
; refuted
;   source: implicitarg => kernarg.segment
; proved
;   both: implicitarg => kernarg.segment
;   source: %number, -1 => %number, -16
; refuted
;   both: implicitarg => kernarg.segment
;   source: %number, -1 => %number, -32
; proved
;   both: implicitarg => dispatch
;   source: %number, -1 => %number, -4
define amdgpu_kernel void @pointer(i32 %unused, i8 %odd) {
  %p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %number = ptrtoint ptr addrspace(4) %p to i64
  %x = and i64 %number, -1
  call void asm sideeffect "; $0", "s"(i64 %x)
  ret void
}

; Arguments can be read up to a multiple of 16 bytes.
; proved on gfx900 gfx1010
; proved
;   code: S_WAITCNT => $sgpr20 = S_LOAD_DWORD_IMM $sgpr8_sgpr9, 12, 0\n    S_WAITCNT
; unknown: does not make
;   code: S_WAITCNT => $sgpr20 = S_LOAD_DWORD_IMM $sgpr8_sgpr9, 16, 0\n    S_WAITCNT
; unknown
;   code: S_WAITCNT => $sgpr20 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 12, 0\n    S_WAITCNT
define amdgpu_kernel void @argument(i32 %x) {
  call void asm sideeffect "; $0", "s"(i32 %x)
  ret void
}

; Old firmware preloads no arguments, and enters by a block that loads them.
; proved on gfx942
; refuted on gfx942
;   source: "s"(i32 %x) => "s"(i32 %y)
; refuted on gfx942
;   code: $sgpr4_sgpr5, 0, 0 => $sgpr4_sgpr5, 4, 0
define amdgpu_kernel void @preloaded(i32 inreg %x, i32 inreg %y) {
  call void asm sideeffect "; $0", "s"(i32 %x)
  ret void
}

; The address of a result is uniform, and a pointer argument is not.
; proved on gfx942
;   source: [33 x i32] @large_result(i32 %x) => void @large_result(ptr addrspace(5) %p, i32 %x)
;   source: ret [33 x i32] %all => %q = call ptr addrspace(5) @llvm.amdgcn.readfirstlane(ptr addrspace(5) %p)\nstore i32 %x, ptr addrspace(5) %q\nret void
define [33 x i32] @large_result(i32 %x) {
  %all = insertvalue [33 x i32] poison, i32 %x, 0
  ret [33 x i32] %all
}

; proved on gfx942
; refuted on gfx942
;   source: %x, ptr addrspace(5) %p => %x, ptr addrspace(5) %first
; refuted on gfx942
;   source: %x, ptr addrspace(5) %p => %x, ptr addrspace(5) %first
;   both: %p => %"a name"
define void @pointer_argument(ptr addrspace(5) %p, i32 %x) {
  %first = call ptr addrspace(5) @llvm.amdgcn.readfirstlane(ptr addrspace(5) %p)
  store i32 %x, ptr addrspace(5) %p
  ret void
}

; proved on gfx1201
; unknown on gfx1201: other inputs
;   source: %b) { => %b) "InitialPSInputAddr"="7" {
define amdgpu_ps float @shader_inputs(float %a, float %b) {
  ret float %a
}
