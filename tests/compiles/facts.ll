; The compile of each function uses something that the IR says and its translation does not. None may raise an alarm.
; llc: -mcpu=gfx900

; unknown
define amdgpu_kernel void @unshared(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) noalias %out) {
  %a = load i32, ptr addrspace(1) %in
  store i32 %a, ptr addrspace(1) %out
  fence syncscope("workgroup") seq_cst
  call void @llvm.amdgcn.s.barrier()
  %b = load i32, ptr addrspace(1) %in
  store i32 %b, ptr addrspace(1) %out
  ret void
}

; unknown
declare void @pure() memory(none) nounwind willreturn convergent
define i32 @across_pure_call(ptr addrspace(1) %p) {
  %a = load i32, ptr addrspace(1) %p
  call void @pure()
  %b = load i32, ptr addrspace(1) %p
  %c = sub i32 %a, %b
  ret i32 %c
}

; unknown
define i32 @after_volatile(ptr addrspace(1) %p) {
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load i32, ptr addrspace(1) %p
  %c = sub i32 %a, %b
  ret i32 %c
}

; unknown
define i1 @not_null(ptr addrspace(1) nonnull %p) {
  %is = icmp eq ptr addrspace(1) %p, null
  ret i1 %is
}

; unknown
define ptr @cast_not_null(ptr addrspace(3) nonnull %p) {
  %flat = addrspacecast ptr addrspace(3) %p to ptr
  ret ptr %flat
}

; unknown
define ptr @cast_and_back(ptr %p) {
  %local = addrspacecast ptr %p to ptr addrspace(3)
  %flat = addrspacecast ptr addrspace(3) %local to ptr
  ret ptr %flat
}

; proved
define i32 @lane_for_each(i32 %x, i32 %lane) {
  %y = call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 %lane)
  ret i32 %y
}

; proved
define i64 @clock() {
  %now = call i64 @llvm.amdgcn.s.memtime()
  ret i64 %now
}

; proved
define fastcc float @callee(float %x) {
  ret float %x
}
define fastcc float @tail_call(float %x) {
  %y = tail call fastcc float @callee(float %x)
  ret float %y
}

; unknown
@table = private addrspace(4) constant [3 x i32] [i32 6, i32 2, i32 8]
define i32 @partly_folded(i32 %i) {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %any = load i32, ptr addrspace(4) %at
  %first = load i32, ptr addrspace(4) @table
  %both = xor i32 %any, %first
  ret i32 %both
}

; unknown
@lent = internal addrspace(3) global i64 poison
declare void @borrow(ptr addrspace(3))
define amdgpu_kernel void @lends_variable() {
  call void @borrow(ptr addrspace(3) @lent)
  ret void
}

; proved
define i32 @poison_through_memory(i32 %x, i32 %count) {
  %variable = alloca i32, addrspace(5)
  %shifted = shl nuw i32 %x, %count
  store i32 %shifted, ptr addrspace(5) %variable
  %loaded = load i32, ptr addrspace(5) %variable
  %back = lshr i32 %loaded, %count
  ret i32 %back
}

; unknown
define { i32, i32 } @volatile_aggregate(ptr addrspace(1) %p) {
  %both = load volatile { i32, i32 }, ptr addrspace(1) %p
  ret { i32, i32 } %both
}

; proved
define float @may_fuse(float %a, float %b, float %c) alwaysinline {
  %sum = call float @llvm.fmuladd.f32(float %a, float %b, float %c)
  ret float %sum
}
define float @inlines_what_may_fuse(float %a, float %b, float %c) {
  %sum = call float @may_fuse(float %a, float %b, float %c)
  ret float %sum
}

; proved
define i32 @has_range(i32 %x) alwaysinline {
  %ones = call range(i32 0, 2) i32 @llvm.ctpop.i32(i32 %x)
  %half = lshr i32 %ones, 1
  ret i32 %half
}
define i32 @inlines_range(i32 %x) {
  %half = call i32 @has_range(i32 %x)
  ret i32 %half
}

; unknown
define inreg [40 x i32] @large_scalar_result(i32 %x) {
  %all = insertvalue [40 x i32] zeroinitializer, i32 %x, 0
  ret [40 x i32] %all
}
