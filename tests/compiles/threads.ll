; Branches and loops, in which each lane has its own path. GlobalISel's stages spell them in other ways.
; llc: -mcpu=gfx900 -mtriple=amdgcn-amd-amdpal
; llc: -mcpu=gfx902 -global-isel -stop-after=irtranslator
; llc: -mcpu=gfx904 -global-isel -stop-after=regbankselect
; llc: -mcpu=gfx1030 -global-isel -new-reg-bank-select -stop-after=amdgpu-regbanklegalize

declare void @callee(i32)

; proved on gfx90
; refuted on gfx
;   source: ult => ugt
; proved on gfx900 gfx904 gfx1030
;   both: (i32 %a, => (i32 inreg %a,
; refuted on gfx904 gfx1030
;   both: (i32 %a, => (i32 inreg %a,
;   source: ult => ugt
define i32 @diamond(i32 %a, ptr addrspace(3) %p) {
  %c = icmp ult i32 %a, 9
  br i1 %c, label %then, label %else
then:
  store i32 1, ptr addrspace(3) %p
  br label %end
else:
  %x = load i32, ptr addrspace(3) %p
  br label %end
end:
  %y = phi i32 [ %a, %then ], [ %x, %else ]
  ret i32 %y
}

; proved on gfx900 gfx904 gfx1030
; refuted on gfx904 gfx1030
;   source: ult => ugt
define i32 @uniform_condition(i32 inreg %a, i32 %x, i32 %y) {
  %c = icmp ult i32 %a, 9
  %z = select i1 %c, i32 %x, i32 %y
  ret i32 %z
}

; proved on gfx1030
; refuted on gfx1030
;   source: olt => ogt
define amdgpu_cs i32 @uniform_from_lanes(float inreg %a, i32 inreg %x, i32 inreg %y) {
  %c = fcmp olt float %a, 1.0
  %z = select i1 %c, i32 %x, i32 %y
  ret i32 %z
}

; Lanes keep the value of their last iteration.
; bounded on gfx90
; refuted on gfx900 gfx902
;   source: ret i32 %next => ret i32 %i
; proved
;   both: %next, %n => %next, 5
; refuted
;   both: %next, %n => %next, 5
;   source: %next, 5 => %next, 6
define i32 @loop(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void asm sideeffect "", ""()
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret i32 %next
}

; bounded
; refuted
;   source: ret i32 7 => ret i32 8
define i32 @two_ways_out(i32 inreg %n, i32 inreg %m) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  call void asm sideeffect "", ""()
  %is_found = icmp eq i32 %i, %m
  br i1 %is_found, label %found, label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp ne i32 %next, %n
  br i1 %again, label %loop, label %end
found:
  ret i32 7
end:
  ret i32 %next
}

; The code computes the same address in another way.
; proved
;   source: %i, 0\n => %i, -256\n%low = and i32 %i, 255\n%same = add i32 %high, %low\n
;   source: or i32 => and i32
;   source: i32 %high\n => i32 %same\n
; unknown: the address of an access
;   source: or i32 %i, 0 => call i32 @llvm.umin.i32(i32 %i, i32 -2)
define i64 @respelled(ptr addrspace(1) %p, i32 %i) {
  %high = or i32 %i, 0
  %at = getelementptr i64, ptr addrspace(1) %p, i32 %high
  %x = load i64, ptr addrspace(1) %at
  ret i64 %x
}

; proved
; proved
;   source: ret i32 %a => %low = and i32 %a, 15\nret i32 %low
; refuted
;   source: ret i32 %a => %low = and i32 %a, 7\nret i32 %low
define i32 @dead_end(i32 inreg %a) {
  %c = icmp ult i32 %a, 16
  br i1 %c, label %end, label %never
never:
  unreachable
end:
  ret i32 %a
}

; proved
; refuted
;   source: i32 1 => i32 2
define void @never_returns(ptr addrspace(1) %p, i1 inreg %c) {
  store volatile i32 1, ptr addrspace(1) %p
  br i1 %c, label %a, label %b
a:
  unreachable
b:
  unreachable
}

; unsupported: different exits
; proved
;   both: i1 %c) => i1 inreg %c)
define void @tail_call_on_one_path(i1 %c) {
  br i1 %c, label %then, label %end
then:
  tail call void @callee(i32 1)
  ret void
end:
  ret void
}

; The sides of a branch may run in either order.
; unknown
;   ir: br i1 %c, label %then, label %else => %not = xor i1 %c, true\nbr i1 %not, label %else, label %then
; refuted
;   source: i32 1 => i32 3
define void @either_order(ptr addrspace(1) %p, i32 %a) {
  %c = icmp eq i32 %a, 0
  br i1 %c, label %then, label %else
then:
  store volatile i32 1, ptr addrspace(1) %p
  br label %end
else:
  store volatile i16 2, ptr addrspace(1) %p
  br label %end
end:
  ret void
}

; A cross-lane operation sees the lanes that reach it.
; proved
; refuted
;   source: br i1 %c, => %early = call i64 @llvm.amdgcn.ballot.i64(i1 true)\nbr i1 %c,
;   source: [ %mask, => [ %early,
define i64 @together(i32 %a) {
entry:
  %c = icmp eq i32 %a, 0
  br i1 %c, label %then, label %end
then:
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  br label %end
end:
  %x = phi i64 [ %mask, %then ], [ 0, %entry ]
  ret i64 %x
}

; proved
; refuted
;   source: eq i32 %b => ne i32 %b
define amdgpu_ps float @killed(float %x, i32 inreg %a, i32 %b) {
  %c = icmp eq i32 %a, 0
  br i1 %c, label %then, label %end
then:
  %keeps = icmp eq i32 %b, 0
  call void @llvm.amdgcn.kill(i1 %keeps)
  br label %end
end:
  ret float %x
}

; Each load promises an alignment, and the solver needs only the first.
; proved on gfx902
;   source: ret i1 %is => ret i1 false
; refuted on gfx902
;   source: ret i1 %is => ret i1 true
define i1 @many_conditions(ptr addrspace(3) %a, ptr addrspace(3) %b, ptr addrspace(3) %c, ptr addrspace(3) %d, ptr addrspace(3) %e) {
  load i32, ptr addrspace(3) %a
  load i32, ptr addrspace(3) %b
  load i32, ptr addrspace(3) %c
  load i32, ptr addrspace(3) %d
  load i32, ptr addrspace(3) %e
  %number = ptrtoint ptr addrspace(3) %a to i32
  %is = icmp eq i32 %number, 7
  ret i1 %is
}
