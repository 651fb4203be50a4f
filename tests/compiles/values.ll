; What attributes say of values, and where the IR may rule out a state that would refute the code.
; llc: -mcpu=gfx900
; llc: -mcpu=gfx803
; llc: -mcpu=gfx1250

declare void @callee(i32)

; refuted
;   source: %a, -1 => %a, 15
; proved
;   both: (i32 %a) => (i32 range(i32 0, 16) %a)
;   source: %a, -1 => %a, 15
; refuted
;   both: (i32 %a) => (i32 range(i32 0, 17) %a)
;   source: %a, -1 => %a, 15
; unknown
;   both: %x = => %small = icmp ult i32 %a, 16\ncall void @llvm.assume(i1 %small)\n%x =
;   source: %a, -1 => %a, 15
define i32 @range(i32 %a) {
  %x = and i32 %a, -1
  ret i32 %x
}

; With `noundef`, a value outside the range is undefined, and not just poison.
; proved
;   both: range => noundef range
;   source: %frozen, -1 => %frozen, 0
;   source: ret i32 %x => ret i32 0
; refuted
;   source: ret i32 %x => ret i32 %a
define i32 @defined(i32 range(i32 0, 16) %a) {
  %frozen = freeze i32 %a
  %high = lshr i32 %frozen, 4
  %kept = and i32 %frozen, -1
  %x = and i32 %high, %kept
  ret i32 %x
}

; refuted
;   source: ret i1 %is => ret i1 false
; proved
;   both: %a) { => %a) "no-nans-fp-math"="true" {
;   source: ret i1 %is => ret i1 false
; refuted
;   both: %a) { => %a) "no-nans-fp-math"="false" {
;   source: ret i1 %is => ret i1 false
; refuted
;   both: %a) { => %a) "no-infs-fp-math"="true" {
;   source: ret i1 %is => ret i1 false
; proved
;   both: float %a) => float nofpclass(nan) %a)
;   source: ret i1 %is => ret i1 false
; unknown: not known until
;   both: %a) { => %a) "denormal-fp-math"="dynamic,dynamic" {
; proved
;   both: %a) { => %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
define i1 @is_nan(float %a) {
  %is = fcmp uno float %a, %a
  ret i1 %is
}

; Those attributes say nothing of integers.
; refuted
;   source: ret i1 %is => ret i1 false
; refuted
;   source: ret i1 %is => ret i1 false
;   both: llvm.fshl.i32(i32 %a, i32 %a, i32 0) => llvm.amdgcn.ubfe.i32(i32 %a, i32 0, i32 31)
; refuted
;   source: ret i1 %is => ret i1 false
;   both: call i32 @llvm.fshl.i32(i32 %a, i32 %a, i32 0) => freeze i32 %a
; refuted
;   source: ret i1 %is => ret i1 false
;   both: llvm.fshl.i32(i32 %a, i32 %a, i32 0) => llvm.amdgcn.readfirstlane.i32(i32 %a)
define i1 @integer(i32 %a) "no-nans-fp-math"="true" {
  %x = call i32 @llvm.fshl.i32(i32 %a, i32 %a, i32 0)
  %is = icmp eq i32 %x, 2143289344
  ret i1 %is
}

; proved
; refuted
;   source: ret i1 %is => ret i1 false
; unknown
;   both: %p, ptr => nonnull %p, ptr
;   source: ret i1 %is => ret i1 false
; refuted
;   both: %p, ptr => nonnull %p, ptr
;   source: ret i1 %is => ret i1 true
define i1 @same(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %is = icmp eq ptr addrspace(1) %p, %q
  ret i1 %is
}

; proved
; proved
;   both: (3) => (5)
; proved
;   both: (3) => (6)
; unsupported on gfx803
; unsupported on gfx1250
;   both: (3) => (5)
; refuted
;   source: (3) => (5)
; refuted
;   source: %p) => nonnull %p)
; unknown
;   both: %p) => nonnull %p)
define ptr @to_flat(ptr addrspace(3) %p) {
  %flat = addrspacecast ptr addrspace(3) %p to ptr
  ret ptr %flat
}

; proved
; unknown
;   source: ret ptr addrspace(3) %own => ret ptr addrspace(3) null
; unknown
;   source: ret ptr addrspace(3) %own => ret ptr addrspace(3) null
;   both: (3) => (5)
; unknown
;   source: addrspacecast ptr %p to ptr addrspace(3) => call ptr addrspace(3) @llvm.amdgcn.addrspacecast.nonnull(ptr %p)
; unknown
;   both: (ptr %p) => (ptr dereferenceable(4) %p)
;   source: addrspacecast ptr %p to ptr addrspace(3) => call ptr addrspace(3) @llvm.amdgcn.addrspacecast.nonnull(ptr %p)
define ptr addrspace(3) @from_flat(ptr %p) {
  %own = addrspacecast ptr %p to ptr addrspace(3)
  ret ptr addrspace(3) %own
}

; unknown on gfx1250
;   both: call float => call contract float
;   source: %a, float %b, float %c)\n => %a, float %c, float %b)\n
; proved
;   source: call float @llvm.fmuladd.f32 => call float @llvm.fma.f32
; refuted
;   both: call float @llvm.fmuladd.f32(float %a, float %b, float %c) => call float @llvm.fmuladd.f32(float %a, float %b, float %c)\n%more = fadd float %sum, %a
;   both: ret float %sum => ret float %more
;   source: fadd => fsub
; unknown
;   both: float => half
;   both: f32 => f16
;   source: %a, half %b, half %c)\n => %a, half %c, half %b)\n
; unknown
;   both: call float => call contract float
;   source: %a, float %b, float %c)\n => %a, float %c, float %b)\n
define float @may_fuse(float %a, float %b, float %c) {
  %sum = call float @llvm.fmuladd.f32(float %a, float %b, float %c)
  ret float %sum
}

; proved
; refuted
;   source: call void @callee(i32 1) => call void @callee(i32 2)
; unknown
;   source: call void @callee(i32 1) =>
; unknown
;   both: (i32 1) => (i32 1) memory(read)
;   source: (i32 1) => (i32 2)
; Poison is undefined here.
; unknown
;   both: (i32 1) => (i32 1)\ncall void @callee(i32 noundef poison)
;   source: (i32 1) => (i32 2)
; refuted
;   both: (i32 1) => (i32 noundef 1)
;   source: noundef 1 => noundef 2
define void @calls() {
  call void @callee(i32 1)
  ret void
}

; unknown
; refuted
;   both: constant => global
;   source: ret i32 %x => %y = add i32 %x, 1\nret i32 %y
; refuted
;   both: internal addrspace(1) constant i32 5 => external hidden addrspace(1) constant i32
;   source: ret i32 %x => %y = add i32 %x, 1\nret i32 %y
@five = internal addrspace(1) constant i32 5
define i32 @folded() {
  %x = load i32, ptr addrspace(1) @five
  ret i32 %x
}

; proved
; refuted
;   source: (i32 %a, i32 inreg %b) => (i32 inreg %b, i32 %a)
;   source: %a, %b => %b, %a
; refuted
;   source: sub i32 %a, %b => call i32 @llvm.amdgcn.readfirstlane(i32 %a)
;   ir: %a, %b => %a, 0
define i32 @uniform(i32 %a, i32 inreg %b) {
  %x = sub i32 %a, %b
  ret i32 %x
}

; proved
; refuted
;   source: %p, i64 0 => %p, i64 4
define ptr addrspace(6) @shortened(ptr addrspace(4) inreg %p) {
  %q = getelementptr i8, ptr addrspace(4) %p, i64 0
  %short = addrspacecast ptr addrspace(4) %q to ptr addrspace(6)
  ret ptr addrspace(6) %short
}
