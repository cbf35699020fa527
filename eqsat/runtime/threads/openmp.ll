; Runs a job of the pool on a team of OpenMP. GNU's, LLVM's and Intel's runtimes all have this ABI.

%Job = type { ptr, ptr }  ; what each thread runs, and the pool

declare void @GOMP_parallel(ptr, ptr, i32, i32)
declare i32 @omp_get_thread_num()

define internal void @as_member(ptr %job) {
  %function = load ptr, ptr %job
  %pool.at = getelementptr %Job, ptr %job, i32 0, i32 1
  %pool = load ptr, ptr %pool.at
  %thread = call i32 @omp_get_thread_num()
  %numbered = getelementptr i8, ptr %pool, i32 %thread
  call void %function(ptr %numbered)
  ret void
}

; A lender, as pool.ll calls it. The team has all of the ticket's threads even if fewer are wanted,
; since a smaller team would end the others.
define i32 @run_on_team(i32 %wanted, ptr %function, ptr %pool, i32 %step) {
  %job = alloca %Job
  store ptr %function, ptr %job
  %pool.at = getelementptr %Job, ptr %job, i32 0, i32 1
  store ptr %pool, ptr %pool.at
  %ticket = load atomic i64, ptr %pool monotonic, align 8
  %threads = lshr i64 %ticket, 48
  %team = trunc i64 %threads to i32
  call void @GOMP_parallel(ptr @as_member, ptr %job, i32 %team, i32 0)
  ret i32 0
}
