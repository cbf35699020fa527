; Limits the threads of the BLAS library while kernels call it, and then restores its setting.
; The setting is the process's, so the first kernel to enter makes it and the last to leave undoes it.

declare i32 @get_blas_threads()
declare void @set_blas_threads(i32)
declare i32 @sched_yield()

@lock = internal global i32 0
@callers = internal global i32 0
@before = internal global i32 0
@during = internal global i32 0

define internal void @acquire() {
entry:
  br label %try
try:
  %held = atomicrmw xchg ptr @lock, i32 1 acquire
  %is.ours = icmp eq i32 %held, 0
  br i1 %is.ours, label %done, label %wait
wait:
  call i32 @sched_yield()
  br label %try
done:
  ret void
}

define void @eqsat_enter_lapack(i32 %threads) {
entry:
  call void @acquire()
  %callers = atomicrmw add ptr @callers, i32 1 monotonic
  %is.first = icmp eq i32 %callers, 0
  br i1 %is.first, label %save, label %done
save:
  %before = call i32 @get_blas_threads()
  %is.fewer = icmp slt i32 %threads, %before
  %during = select i1 %is.fewer, i32 %threads, i32 %before
  store i32 %before, ptr @before
  store i32 %during, ptr @during
  br i1 %is.fewer, label %limit, label %done
limit:
  call void @set_blas_threads(i32 %during)
  br label %done
done:
  store atomic i32 0, ptr @lock release, align 4
  ret void
}

define void @eqsat_leave_lapack() {
entry:
  call void @acquire()
  %callers = atomicrmw sub ptr @callers, i32 1 monotonic
  %is.last = icmp eq i32 %callers, 1
  br i1 %is.last, label %look, label %done
look:
  ; A setting that another thread has made in the meantime stays.
  %now = call i32 @get_blas_threads()
  %before = load i32, ptr @before
  %during = load i32, ptr @during
  %is.ours = icmp eq i32 %now, %during
  %differs = icmp ne i32 %now, %before
  %restores = and i1 %is.ours, %differs
  br i1 %restores, label %restore, label %done
restore:
  call void @set_blas_threads(i32 %before)
  br label %done
done:
  store atomic i32 0, ptr @lock release, align 4
  ret void
}

; A child process has none of the threads that were in the library.
define void @after_fork(ptr %unused) {
entry:
  store i32 0, ptr @lock
  %callers = load i32, ptr @callers
  %is.idle = icmp eq i32 %callers, 0
  br i1 %is.idle, label %done, label %leave
leave:
  store i32 1, ptr @callers
  call void @eqsat_leave_lapack()
  br label %done
done:
  ret void
}
