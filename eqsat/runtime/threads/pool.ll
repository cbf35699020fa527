; The thread pool. Workers spin for a while and then sleep; the caller works too, so a job
; finishes even if no worker ever comes.
;
; A ticket is `threads << 48 | tasks left`. A thread claims a task by counting the ticket down, and
; only then reads the job, which cannot end or change until that task is done. Each thread looks
; for a free task from its own share on, for cache affinity.

%Pool = type {
  i64, [7 x i64],  ; 0: the ticket, alone on its cache line
  i64, [7 x i64],  ; 2: tasks done
  ptr, ptr, i64,   ; 4: the job's function, 5: its context, 6: its number of tasks
  i64, i64, i64,   ; 7: whether a caller holds the pool, 8: sleepers, 9: workers started
  [16 x i64],      ; 10: pthread_mutex_t
  [16 x i64],      ; 11: pthread_cond_t
  [2 x i64], [256 x i8], ; 13: whether each task is taken; a longer job is taken in order
  ptr              ; 14: if the pool borrows its threads, the function that runs a job on them
}

@pool_bytes = constant i64 ptrtoint (ptr getelementptr (%Pool, ptr null, i32 1) to i64)

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @sched_yield()
declare i64 @llvm.umin.i64(i64, i64)

define void @initialize(ptr %pool) {
  store %Pool zeroinitializer, ptr %pool
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %wake = getelementptr %Pool, ptr %pool, i32 0, i32 11
  call i32 @pthread_mutex_init(ptr %mutex, ptr null)
  call i32 @pthread_cond_init(ptr %wake, ptr null)
  ret void
}

; Makes a pool without workers borrow threads. `lender` is called as OpenBLAS's `gotoblas_pthread`.
define void @borrow_from(ptr %pool, ptr %lender) {
  %lender.at = getelementptr %Pool, ptr %pool, i32 0, i32 14
  store ptr %lender, ptr %lender.at
  ret void
}

; Starts a worker. If the system refuses a thread, jobs run on fewer.
define void @add_worker(ptr %pool) {
  %thread = alloca i64
  call i32 @pthread_create(ptr %thread, ptr null, ptr @work, ptr %pool)
  ret void
}

define internal i1 @offers_task(i64 %ticket, i64 %thread) alwaysinline {
  %threads = lshr i64 %ticket, 48
  %left = trunc i64 %ticket to i48
  %invited = icmp ult i64 %thread, %threads
  %any = icmp ne i48 %left, 0
  %offers = and i1 %invited, %any
  ret i1 %offers
}

; Runs one task if it can claim one.
define internal i1 @run_task(ptr %pool, i64 %thread) {
entry:
  br label %look
look:
  %ticket = load atomic i64, ptr %pool acquire, align 8
  %offers = call i1 @offers_task(i64 %ticket, i64 %thread)
  br i1 %offers, label %claim, label %none
claim:
  %taken = sub i64 %ticket, 1
  %swap = cmpxchg ptr %pool, i64 %ticket, i64 %taken seq_cst seq_cst
  %won = extractvalue { i64, i1 } %swap, 1
  br i1 %won, label %run, label %look
run:
  %done.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %function.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %context.at = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %tasks.at = getelementptr %Pool, ptr %pool, i32 0, i32 6
  %function = load ptr, ptr %function.at
  %context = load ptr, ptr %context.at
  %tasks = load i64, ptr %tasks.at
  %left = and i64 %ticket, u0xFFFFFFFFFFFF
  %in.order = sub i64 %tasks, %left
  %threads = lshr i64 %ticket, 48
  %scaled = mul i64 %tasks, %thread
  %share = udiv i64 %scaled, %threads
  %is.long = icmp ugt i64 %tasks, 256
  br i1 %is.long, label %call, label %peek
peek:
  %candidate = phi i64 [%share, %run], [%following, %skip]
  %flag.at = getelementptr %Pool, ptr %pool, i32 0, i32 13, i64 %candidate
  %seen = load atomic i8, ptr %flag.at monotonic, align 1
  %looks.free = icmp eq i8 %seen, 0
  br i1 %looks.free, label %take, label %skip
take:
  %before = atomicrmw xchg ptr %flag.at, i8 1 monotonic
  %was.free = icmp eq i8 %before, 0
  br i1 %was.free, label %call, label %skip
skip:
  %after = add i64 %candidate, 1
  %wraps = icmp eq i64 %after, %tasks
  %following = select i1 %wraps, i64 0, i64 %after
  br label %peek
call:
  %task = phi i64 [%in.order, %run], [%candidate, %take]
  call void %function(ptr %context, i64 %task, i64 %thread)
  atomicrmw add ptr %done.at, i64 1 release
  ret i1 true
none:
  ret i1 false
}

define internal ptr @work(ptr %pool) {
entry:
  %sleepers = getelementptr %Pool, ptr %pool, i32 0, i32 8
  %started = getelementptr %Pool, ptr %pool, i32 0, i32 9
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %wake = getelementptr %Pool, ptr %pool, i32 0, i32 11
  %earlier = atomicrmw add ptr %started, i64 1 seq_cst
  %thread = add i64 %earlier, 1
  br label %poll
poll:
  %spins = phi i64 [0, %entry], [0, %poll], [%more, %idle], [0, %awake]
  %ran = call i1 @run_task(ptr %pool, i64 %thread)
  br i1 %ran, label %poll, label %idle
idle:
  call void @relax()
  %more = add i64 %spins, 1
  %patient = icmp ult i64 %more, 10000
  br i1 %patient, label %poll, label %doze
doze:
  ; Count as a sleeper before the last check of the ticket, to avoid a lost wake-up.
  call i32 @pthread_mutex_lock(ptr %mutex)
  atomicrmw add ptr %sleepers, i64 1 seq_cst
  %ticket = load atomic i64, ptr %pool seq_cst, align 8
  %offers = call i1 @offers_task(i64 %ticket, i64 %thread)
  br i1 %offers, label %awake, label %sleep
sleep:
  call i32 @pthread_cond_wait(ptr %wake, ptr %mutex)
  br label %awake
awake:
  atomicrmw sub ptr %sleepers, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr %mutex)
  br label %poll
}

; What a borrowed thread runs. It gets the pool's address, a multiple of 64, plus its number.
define internal void @work_once(ptr %numbered) {
entry:
  %address = ptrtoint ptr %numbered to i64
  %thread = and i64 %address, 63
  %back = sub i64 0, %thread
  %pool = getelementptr i8, ptr %numbered, i64 %back
  br label %poll
poll:
  %ran = call i1 @run_task(ptr %pool, i64 %thread)
  br i1 %ran, label %poll, label %done
done:
  ret void
}

; Calls function(context, task, thread) for each of one or more tasks, with thread < threads.
define void @eqsat_parallel_for(ptr %pool, ptr %function, ptr %context, i64 %tasks, i64 %threads) {
entry:
  %done.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %function.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %context.at = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %tasks.at = getelementptr %Pool, ptr %pool, i32 0, i32 6
  %held = getelementptr %Pool, ptr %pool, i32 0, i32 7
  %sleepers.at = getelementptr %Pool, ptr %pool, i32 0, i32 8
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %wake = getelementptr %Pool, ptr %pool, i32 0, i32 11
  %swap = cmpxchg ptr %held, i64 0, i64 1 acquire monotonic
  %ours = extractvalue { i64, i1 } %swap, 1
  br i1 %ours, label %publish, label %alone
alone:
  ; Another caller has the pool.
  %task = phi i64 [0, %entry], [%next, %alone]
  call void %function(ptr %context, i64 %task, i64 0)
  %next = add i64 %task, 1
  %remain = icmp ult i64 %next, %tasks
  br i1 %remain, label %alone, label %return
publish:
  store ptr %function, ptr %function.at
  store ptr %context, ptr %context.at
  store i64 %tasks, ptr %tasks.at
  %flags = getelementptr %Pool, ptr %pool, i32 0, i32 13
  store <32 x i64> zeroinitializer, ptr %flags, align 8
  store atomic i64 0, ptr %done.at monotonic, align 8
  %invited = shl i64 %threads, 48
  %ticket = or i64 %invited, %tasks
  store atomic i64 %ticket, ptr %pool seq_cst, align 8
  %lender.at = getelementptr %Pool, ptr %pool, i32 0, i32 14
  %lender = load ptr, ptr %lender.at
  %borrows = icmp ne ptr %lender, null
  br i1 %borrows, label %borrow, label %own
borrow:
  %wanted = call i64 @llvm.umin.i64(i64 %threads, i64 %tasks)
  %count = trunc i64 %wanted to i32
  call i32 %lender(i32 %count, ptr @work_once, ptr %pool, i32 1)
  br label %release
own:
  %sleepers = load atomic i64, ptr %sleepers.at seq_cst, align 8
  %asleep = icmp ne i64 %sleepers, 0
  br i1 %asleep, label %rouse, label %help
rouse:
  call i32 @pthread_mutex_lock(ptr %mutex)
  call i32 @pthread_mutex_unlock(ptr %mutex)
  call i32 @pthread_cond_broadcast(ptr %wake)
  br label %help
help:
  %ran = call i1 @run_task(ptr %pool, i64 0)
  br i1 %ran, label %help, label %wait
wait:
  %spins = phi i64 [0, %help], [%more, %spin], [%more, %yield]
  %done = load atomic i64, ptr %done.at acquire, align 8
  %finished = icmp eq i64 %done, %tasks
  br i1 %finished, label %release, label %spin
spin:
  call void @relax()
  %more = add i64 %spins, 1
  %patient = icmp ult i64 %more, 1000
  br i1 %patient, label %wait, label %yield
yield:
  ; The thread with the last task may be waiting for this very core.
  call i32 @sched_yield()
  br label %wait
release:
  store atomic i64 0, ptr %held release, align 8
  br label %return
return:
  ret void
}
