; Each function is to be accepted against its own code, and not against the code of its twin.

define amdgpu_kernel void @strided(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %any = icmp slt i32 %id, %n
  br i1 %any, label %loop, label %end
loop:
  %i = phi i32 [ %id, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %wide = sext i32 %i to i64
  %at = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %wide
  %x = load i32, ptr addrspace(1) %at
  %more = xor i32 %sum, %x
  %next = add nsw i32 %i, 64
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  %result = phi i32 [ 0, %entry ], [ %more, %loop ]
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %to
  ret void
}

define amdgpu_kernel void @strided.wrong(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %any = icmp slt i32 %id, %n
  br i1 %any, label %loop, label %end
loop:
  %i = phi i32 [ %id, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %short = and i32 %i, 16777215
  %wide = sext i32 %short to i64
  %at = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %wide
  %x = load i32, ptr addrspace(1) %at
  %more = xor i32 %sum, %x
  %next = add nsw i32 %i, 16777280
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  %result = phi i32 [ 0, %entry ], [ %more, %loop ]
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %to
  ret void
}

; The twin is wrong only on states on which the loop outlasts the bound.
define void @long_loop(ptr addrspace(1) %p, i32 inreg %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %n, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

define void @long_loop.wrong(ptr addrspace(1) %p, i32 inreg %n) {
entry:
  %short = and i32 %n, 16777215
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %short, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

define void @exit_test(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

define void @exit_test.wrong(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}

define i32 @caller_may_have_stored(ptr addrspace(1) inreg %p) {
  %x = load i32, ptr addrspace(1) %p
  ret i32 %x
}

define i32 @caller_may_have_stored.wrong(ptr addrspace(4) inreg %p) {
  %x = load i32, ptr addrspace(4) %p
  ret i32 %x
}

define i32 @flat_offset(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 16
  %x = load i32, ptr %q
  ret i32 %x
}

define i32 @flat_offset.wrong(ptr %p) {
  %q = getelementptr inbounds i8, ptr %p, i64 16
  %x = load i32, ptr %q
  ret i32 %x
}

declare void @use(ptr addrspace(5))

define void @alignment() {
  %slot = alloca i32, align 64, addrspace(5)
  call void @use(ptr addrspace(5) %slot)
  ret void
}

define void @alignment.wrong() {
  %slot = alloca i32, align 4, addrspace(5)
  call void @use(ptr addrspace(5) %slot)
  ret void
}

define <2 x i32> @frozen(i1 %c, i32 %a) {
  %x = select i1 %c, i32 %a, i32 undef
  %y = freeze i32 %x
  %low = insertelement <2 x i32> poison, i32 %y, i32 0
  %both = insertelement <2 x i32> %low, i32 %y, i32 1
  ret <2 x i32> %both
}

define <2 x i32> @frozen.wrong(i1 %c, i32 %a) {
  %x = select i1 %c, i32 %a, i32 1
  %y = select i1 %c, i32 %a, i32 2
  %low = insertelement <2 x i32> poison, i32 %x, i32 0
  %both = insertelement <2 x i32> %low, i32 %y, i32 1
  ret <2 x i32> %both
}

define i32 @smallest(i32 %x) {
  %size = call i32 @llvm.abs.i32(i32 %x, i1 false)
  %y = call i32 @llvm.smax.i32(i32 %size, i32 -35)
  ret i32 %y
}

define i32 @smallest.wrong(i32 %x) {
  %size = call i32 @llvm.abs.i32(i32 %x, i1 true)
  %y = call i32 @llvm.smax.i32(i32 %size, i32 -35)
  ret i32 %y
}

@small = internal addrspace(3) global [4 x i32] poison
@large = internal addrspace(3) global [16 x i32] poison

define amdgpu_kernel void @variables(i32 %x, i32 %y) {
  store i32 %x, ptr addrspace(3) @small
  store i32 %y, ptr addrspace(3) @large
  call void @llvm.amdgcn.s.barrier()
  ret void
}

define amdgpu_kernel void @variables.wrong(i32 %x, i32 %y) {
  store i32 %y, ptr addrspace(3) @small
  store i32 %x, ptr addrspace(3) @large
  call void @llvm.amdgcn.s.barrier()
  ret void
}

; Each twin has the same text of assembly, and another constraint.
define void @fixed_register(i32 %x) {
  call void asm sideeffect "v_mov_b32 v3, v2", "{v2},~{v3}"(i32 %x)
  ret void
}

define void @fixed_register.wrong(i32 %x) {
  call void asm sideeffect "v_mov_b32 v3, v2", "{v4},~{v3}"(i32 %x)
  ret void
}

define void @bank(i32 inreg %x) {
  call void asm sideeffect "s_sleep $0", "s"(i32 %x)
  ret void
}

define void @bank.wrong(i32 inreg %x) {
  call void asm sideeffect "s_sleep $0", "v"(i32 %x)
  ret void
}

define i32 @early_clobber(i32 %x) {
  %y = call i32 asm "v_mov_b32 $0, 3\0Av_xor_b32 $0, $0, $1", "=&v,v"(i32 %x)
  ret i32 %y
}

define i32 @early_clobber.wrong(i32 %x) {
  %y = call i32 asm "v_mov_b32 $0, 3\0Av_xor_b32 $0, $0, $1", "=v,v"(i32 %x)
  ret i32 %y
}

define i32 @tie(i32 %other, i32 %x) {
  %y = call i32 asm "v_not_b32 $0, $0", "=v,0"(i32 %x)
  ret i32 %y
}

define i32 @tie.wrong(i32 %other, i32 %x) {
  %y = call i32 asm "v_not_b32 $0, $0", "=v,v"(i32 %x)
  ret i32 %y
}

define void @clobber() {
  call void asm sideeffect "v_mov_b32 v41, 1", "~{v41}"()
  ret void
}

define void @clobber.wrong() {
  call void asm sideeffect "v_mov_b32 v41, 1", ""()
  ret void
}

; Each twin makes a scalar load.
define amdgpu_kernel void @after_assembly(ptr addrspace(1) noalias %out, ptr addrspace(1) %p) {
  call void asm sideeffect "global_store_dword $0, $1, off", "v,v,~{memory}"(ptr addrspace(1) %p, i32 7)
  %x = load i32, ptr addrspace(1) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @after_assembly.wrong(ptr addrspace(1) noalias %out, ptr addrspace(1) %p) {
  call void asm sideeffect "global_store_dword $0, $1, off", "v,v,~{memory}"(ptr addrspace(1) %p, i32 7)
  %x = load i32, ptr addrspace(1) %p, !amdgpu.noclobber !{}
  store i32 %x, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @after_acquire(ptr addrspace(1) noalias %out, ptr addrspace(1) %ready, ptr addrspace(1) %p) {
  %flag = load atomic i32, ptr addrspace(1) %ready acquire, align 4
  %x = load i32, ptr addrspace(1) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @after_acquire.wrong(ptr addrspace(1) noalias %out, ptr addrspace(1) %ready, ptr addrspace(1) %p) {
  %flag = load atomic i32, ptr addrspace(1) %ready acquire, align 4
  %x = load i32, ptr addrspace(1) %p, !amdgpu.noclobber !{}
  store i32 %x, ptr addrspace(1) %out
  ret void
}

; The twin reserves no LDS.
define amdgpu_kernel void @asks_for_lds(ptr addrspace(3) %p) "amdgpu-lds-size"="64" {
  store i32 1, ptr addrspace(3) %p
  ret void
}

define amdgpu_kernel void @asks_for_lds.wrong(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  ret void
}

; The twin is given no implicit arguments.
define amdgpu_kernel void @implicit(ptr addrspace(1) %out) {
  %p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %x = load i32, ptr addrspace(4) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @implicit.wrong(ptr addrspace(1) %out) "amdgpu-implicitarg-num-bytes"="0" {
  %p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %x = load i32, ptr addrspace(4) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}

; The twin never sets up the flat scratch base.
define amdgpu_kernel void @flat_base(ptr %p) {
  store i32 1, ptr %p
  call void @use(ptr addrspace(5) null)
  ret void
}

define amdgpu_kernel void @flat_base.wrong(ptr %p) "amdgpu-no-flat-scratch-init" {
  store i32 1, ptr %p
  call void @use(ptr addrspace(5) null)
  ret void
}

; The translator and the compile leave out different tests of this switch.
define i32 @no_default(i32 %x) {
  switch i32 %x, label %never [ i32 2, label %a
                                i32 3, label %b
                                i32 8, label %a
                                i32 11, label %c ]
a:
  ret i32 10
b:
  ret i32 20
c:
  ret i32 30
never:
  unreachable
}

define i32 @no_default.wrong(i32 %x) {
  ret i32 10
}

define <2 x half> @packed_beside_poison(float %x, float %y) {
  %pair = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float %x, float poison)
  ret <2 x half> %pair
}

define <2 x half> @packed_beside_poison.wrong(float %x, float %y) {
  %pair = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float %y, float poison)
  ret <2 x half> %pair
}

define float @fused_or_not(float %a, float %b, float %c) {
  %sum = call float @llvm.fmuladd.f32(float %a, float %b, float %c)
  ret float %sum
}

define float @fused_or_not.wrong(float %a, float %b, float %c) {
  %sum = call float @llvm.fmuladd.f32(float %a, float %c, float %b)
  ret float %sum
}

define i32 @stored_before_undefined(ptr addrspace(1) %p, i32 %x) {
  store volatile i32 %x, ptr addrspace(1) %p
  %quotient = udiv i32 1, %x
  ret i32 0
}

define i32 @stored_before_undefined.wrong(ptr addrspace(1) %p, i32 %x) {
  %positive = call i32 @llvm.umax.i32(i32 %x, i32 1)
  store volatile i32 %positive, ptr addrspace(1) %p
  ret i32 0
}

define i32 @shown_before_undefined(i32 %x) {
  call void asm sideeffect "; $0", "v"(i32 %x)
  %quotient = udiv i32 1, %x
  ret i32 0
}

define i32 @shown_before_undefined.wrong(i32 %x) {
  %positive = call i32 @llvm.umax.i32(i32 %x, i32 1)
  call void asm sideeffect "; $0", "v"(i32 %positive)
  ret i32 0
}

define i32 @volatile_after_store(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  %x = load volatile i32, ptr addrspace(1) %p
  ret i32 %x
}

define i32 @volatile_after_store.wrong(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  %x = load volatile i32, ptr addrspace(1) %p
  ret i32 1
}
