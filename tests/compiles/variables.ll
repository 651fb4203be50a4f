; Variables in LDS, in GDS and on the stack.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx902 -amdgpu-lower-module-lds-strategy=table
; llc: -mcpu=gfx904 -amdgpu-enable-lower-module-lds=0
; llc: -mcpu=gfx906 -stop-after=finalize-isel
; llc: -mcpu=gfx908 -global-isel -stop-after=irtranslator

declare void @use(ptr addrspace(5))

; proved on gfx902
; unknown on gfx902: too little LDS
;   code: ldsSize:         32 => ldsSize: 31
; unknown on gfx902: number of its kernel
;   code: $sgpr32 = S_MOV_B32 0 => $sgpr32 = S_MOV_B32 0\n    $sgpr15 = S_MOV_B32 50
@shared = addrspace(3) global [8 x i32] poison
define void @callee() noinline {
  store volatile i32 1, ptr addrspace(3) @shared
  ret void
}
define amdgpu_kernel void @of_callee() {
  call void @callee()
  ret void
}

; proved on gfx902
; unknown on gfx902: too little LDS
;   code: ldsSize:         8 => ldsSize: 12
@unsized = external addrspace(3) global [0 x i64]
define void @callee() noinline {
  store volatile i32 1, ptr addrspace(3) @unsized
  ret void
}
define amdgpu_kernel void @dynamic_of_callee() "amdgpu-lds-size"="8" {
  call void @callee()
  ret void
}

; proved on gfx900 gfx904
; unknown on gfx900 gfx904
;   code: ldsSize:         8 => ldsSize: 1
; refuted
;   source: i32 2 => i32 3
@fixed = addrspace(3) global i8 poison
@rest = external addrspace(3) global [0 x i64]
define amdgpu_kernel void @dynamic() {
  store i8 1, ptr addrspace(3) @fixed
  store i32 2, ptr addrspace(3) @rest
  ret void
}

; proved on gfx900 gfx904 gfx908
; refuted on gfx900 gfx904 gfx908
;   source: i32 1 => i32 2
; unknown on gfx900 gfx904
;   code: ldsSize:         16 => ldsSize: 15
; unknown on gfx904
;   source: i32 1 => i32 2
;   code: ldsSize:         16 => ldsSize: 32
; unknown
;   ir: poison => poison, !absolute_symbol !{i32 64, i32 65}
@only = addrspace(3) global [4 x i32] poison
define amdgpu_kernel void @one() {
  store i32 1, ptr addrspace(3) @only
  ret void
}

; Their sizes do not tell these apart, so their places are a guess.
; proved
; unknown
;   source: i32 2 => i32 3
; unknown
;   source: ptr addrspace(3) @second => ptr addrspace(3) @first
; proved
;   both: @second = addrspace(3) global [3 x i32] => @second = addrspace(3) global [5 x i32]
; unknown
;   both: @second = addrspace(3) global [3 x i32] poison => @second = addrspace(3) global [5 x i32] poison
;   ir: [3 x i32] poison => [3 x i32] poison, align 64
; proved
;   both: @second = addrspace(3) global [3 x i32] => @second = addrspace(3) global i8
@first = addrspace(3) global [3 x i32] poison
@second = addrspace(3) global [3 x i32] poison
define amdgpu_kernel void @two() {
  store volatile i32 1, ptr addrspace(3) @first
  store volatile i32 2, ptr addrspace(3) @second
  ret void
}

; proved
; refuted
;   source: i32 5 => i32 6
; unknown
;   code: gdsSize:         4 => gdsSize: 2
; unknown: too little LDS or GDS
;   ir: () { => () "amdgpu-gds-size"="64" {
@counter = addrspace(2) global i32 poison
define amdgpu_kernel void @in_gds() {
  atomicrmw add ptr addrspace(2) @counter, i32 5 monotonic
  ret void
}

; proved on gfx900 gfx906
; refuted on gfx900 gfx906
;   source: i32 1 => i32 2
; unknown
;   source: i32 1 => i32 2
;   source: %slot => %other
; proved
;   source: align 4 => align 8
; unknown
;   source: i32 1 => i32 2
;   both: ret void => call void @llvm.lifetime.end(ptr addrspace(5) %slot)\ncall void @use(ptr addrspace(5) null)\nret void
; refuted
;   source: i32 1 => i32 2
;   both: ret void => call void @llvm.lifetime.end(ptr addrspace(5) %slot)\nret void
define void @on_stack() {
  %slot = alloca i32, align 4, addrspace(5)
  store i32 1, ptr addrspace(5) %slot
  call void @use(ptr addrspace(5) %slot)
  ret void
}

; An index outside the variable is undefined.
; proved
; proved
;   source: %i, -1 => %i, 1
; refuted
;   source: %i, -1 => %i, 0
define i32 @in_registers(i32 %i, i32 %a, i32 %b) {
  %pair = alloca [2 x i32], addrspace(5)
  store i32 %a, ptr addrspace(5) %pair
  %second = getelementptr i32, ptr addrspace(5) %pair, i32 1
  store i32 %b, ptr addrspace(5) %second
  %some = and i32 %i, -1
  %small = and i32 %some, 255
  %at = getelementptr i32, ptr addrspace(5) %pair, i32 %small
  %x = load i32, ptr addrspace(5) %at
  ret i32 %x
}

; A global variable has no place in LDS.
; proved
; refuted
;   source: i32 1 => i32 2
@local = addrspace(3) global i32 poison
@global = hidden addrspace(1) global i32 0
define amdgpu_kernel void @beside_global() {
  store i32 1, ptr addrspace(3) @local
  store i32 3, ptr addrspace(1) @global
  ret void
}
