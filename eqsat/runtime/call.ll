; A Python function that checks NumPy arrays and runs a program on them, many times as fast as
; ctypes would. It gives False, and does nothing, unless every array is just as the program needs it.

%Signature = type {
  ptr, ptr,  ; 0: the program, 1: its fixed pointers
  ptr, i64,  ; 2: the type ndarray, 3: the size of an object's header
  i64, i64,  ; 4: whether to release the GIL, 5: the number of arrays
  [0 x i64]  ; 6: for each array its dtype, its rank and its extents
}
%Array = type { ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; data, rank, shape, strides, base, dtype, flags

declare ptr @PyLong_AsVoidPtr(ptr)
declare ptr @PyBool_FromLong(i64)
declare ptr @PyErr_Occurred()
declare i32 @PyErr_CheckSignals()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare void @Py_DecRef(ptr)
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_detach(i64)
declare i32 @usleep(i32)

define ptr @call(ptr %self, ptr %objects, i64 %given) {
entry:
  %signature = call ptr @PyLong_AsVoidPtr(ptr %self)
  %fixed.at = getelementptr %Signature, ptr %signature, i32 0, i32 1
  %ndarray.at = getelementptr %Signature, ptr %signature, i32 0, i32 2
  %header.at = getelementptr %Signature, ptr %signature, i32 0, i32 3
  %releases.at = getelementptr %Signature, ptr %signature, i32 0, i32 4
  %count.at = getelementptr %Signature, ptr %signature, i32 0, i32 5
  %first = getelementptr %Signature, ptr %signature, i32 0, i32 6
  %program = load ptr, ptr %signature
  %fixed = load ptr, ptr %fixed.at
  %ndarray = load ptr, ptr %ndarray.at
  %header = load i64, ptr %header.at
  %releases = load i64, ptr %releases.at
  %count = load i64, ptr %count.at
  %buffers = alloca ptr, i64 %count
  %complete = icmp eq i64 %given, %count
  br i1 %complete, label %next, label %refuse
next:
  %number = phi i64 [0, %entry], [%following, %accept]
  %expected = phi ptr [%first, %entry], [%rest, %accept]
  %object.at = getelementptr ptr, ptr %objects, i64 %number
  %object = load ptr, ptr %object.at
  %array = getelementptr i8, ptr %object, i64 %header
  %type.at = getelementptr ptr, ptr %array, i64 -1
  %type = load ptr, ptr %type.at
  %is.array = icmp eq ptr %type, %ndarray
  br i1 %is.array, label %layout, label %refuse
layout:
  %rank.at = getelementptr %Array, ptr %array, i32 0, i32 1
  %dtype.at = getelementptr %Array, ptr %array, i32 0, i32 5
  %flags.at = getelementptr %Array, ptr %array, i32 0, i32 6
  %our.rank.at = getelementptr i64, ptr %expected, i64 1
  %narrow.rank = load i32, ptr %rank.at
  %rank = zext i32 %narrow.rank to i64
  %dtype = load ptr, ptr %dtype.at
  %flags = load i32, ptr %flags.at
  %our.dtype = load ptr, ptr %expected
  %our.rank = load i64, ptr %our.rank.at
  %needed = and i32 %flags, u0x101  ; aligned and C-contiguous
  %same.rank = icmp eq i64 %rank, %our.rank
  %same.dtype = icmp eq ptr %dtype, %our.dtype
  %plain = icmp eq i32 %needed, u0x101
  %alike = and i1 %same.rank, %same.dtype
  %fits = and i1 %alike, %plain
  br i1 %fits, label %extents, label %refuse
extents:
  %shape.at = getelementptr %Array, ptr %array, i32 0, i32 2
  %shape = load ptr, ptr %shape.at
  %our.shape = getelementptr i64, ptr %expected, i64 2
  %bytes = shl i64 %rank, 3
  %difference = call i32 @memcmp(ptr %shape, ptr %our.shape, i64 %bytes)
  %same.shape = icmp eq i32 %difference, 0
  br i1 %same.shape, label %accept, label %refuse
accept:
  %data = load ptr, ptr %array
  %buffer.at = getelementptr ptr, ptr %buffers, i64 %number
  store ptr %data, ptr %buffer.at
  %rest = getelementptr i64, ptr %our.shape, i64 %rank
  %following = add i64 %number, 1
  %more = icmp ult i64 %following, %count
  br i1 %more, label %next, label %run
run:
  %is.short = icmp eq i64 %releases, 0
  br i1 %is.short, label %short, label %long
short:
  call void %program(ptr %buffers, ptr %fixed)
  br label %ran
long:
  %state = call ptr @PyEval_SaveThread()
  call void %program(ptr %buffers, ptr %fixed)
  call void @PyEval_RestoreThread(ptr %state)
  br label %ran
ran:
  %error = call ptr @PyErr_Occurred()
  %finished = icmp eq ptr %error, null
  br i1 %finished, label %succeed, label %raise
succeed:
  %true = call ptr @PyBool_FromLong(i64 1)
  ret ptr %true
raise:
  ret ptr null
refuse:
  %false = call ptr @PyBool_FromLong(i64 0)
  ret ptr %false
}

; A coarse clock that costs one load to read, so that a loop can do so on every trip. It is even
; during a period of 50 ms and odd after it. Only a running program starts the next period.
@eqsat_tick = global i64 1, align 64

define void @end_period(ptr %unused) {
  atomicrmw or ptr @eqsat_tick, i64 1 monotonic
  ret void
}

define internal ptr @time_period(ptr %unused) {
  call i32 @usleep(i32 50000)
  call void @end_period(ptr null)
  ret ptr null
}

; Starts a period unless one is running. If the system refuses a thread, it is over at once.
define internal void @start_period() {
entry:
  %thread = alloca i64
  %tick = load atomic i64, ptr @eqsat_tick monotonic, align 8
  %over = or i64 %tick, 1
  %next = add i64 %over, 1
  %swap = cmpxchg ptr @eqsat_tick, i64 %over, i64 %next monotonic monotonic
  %ours = extractvalue { i64, i1 } %swap, 1
  br i1 %ours, label %start, label %return
start:
  %status = call i32 @pthread_create(ptr %thread, ptr null, ptr @time_period, ptr null)
  %started = icmp eq i32 %status, 0
  br i1 %started, label %detach, label %refused
detach:
  %timer = load i64, ptr %thread
  call i32 @pthread_detach(i64 %timer)
  br label %return
refused:
  call void @end_period(ptr null)
  br label %return
return:
  ret void
}

; Runs Python's signal handlers. If one raises, the program must return at once.
define i32 @eqsat_check_signals() {
  %state = call i32 @PyGILState_Ensure()
  %status = call i32 @PyErr_CheckSignals()
  call void @PyGILState_Release(i32 %state)
  call void @start_period()
  ret i32 %status
}

@run_callback = external global i8  ; the Python function in callbacks.py
@two_integers = private constant [3 x i8] c"LK\00"

; Runs a callback on a table of its operands and results. If it raises, the status is negative,
; and the program must return at once.
define i32 @eqsat_call_back(i64 %slot, ptr %buffers) {
  %state = call i32 @PyGILState_Ensure()
  %table = ptrtoint ptr %buffers to i64
  %none = call ptr (ptr, ptr, ...) @PyObject_CallFunction(
    ptr @run_callback, ptr @two_integers, i64 %slot, i64 %table)
  %raised = icmp eq ptr %none, null
  call void @Py_DecRef(ptr %none)
  call void @PyGILState_Release(i32 %state)
  %status = sext i1 %raised to i32
  ret i32 %status
}
