; A Python function that checks NumPy arrays and runs a program on them, many times as fast as
; ctypes would. It gives False, and does nothing, unless every array is just as the program needs it.

%Signature = type {
  ptr, ptr,  ; 0: the program, 1: its fixed pointers
  ptr, i64,  ; 2: the type ndarray, 3: the size of an object's header
  i64, i64,  ; 4: whether to release the GIL, 5: the number of arrays
  ptr,       ; 6: a type that is read by the buffer protocol, and whose kind of element is right
  [0 x i64]  ; 7: for each array its dtype, its item size, its rank and its extents
}
%Array = type { ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; data, rank, shape, strides, base, dtype, flags
%View = type { ptr, ptr, i64, i64, i32, i32, ptr, ptr, [3 x ptr] }  ; Py_buffer

declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)
declare void @PyErr_Clear()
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

; Releases the first views. One that has no object is left alone.
define internal void @release(ptr %views, i64 %count) {
entry:
  br label %next
next:
  %number = phi i64 [0, %entry], [%following, %one]
  %more = icmp ult i64 %number, %count
  br i1 %more, label %one, label %done
one:
  %view = getelementptr %View, ptr %views, i64 %number
  call void @PyBuffer_Release(ptr %view)
  %following = add i64 %number, 1
  br label %next
done:
  ret void
}

define ptr @call(ptr %self, ptr %objects, i64 %given) {
entry:
  %signature = call ptr @PyLong_AsVoidPtr(ptr %self)
  %fixed.at = getelementptr %Signature, ptr %signature, i32 0, i32 1
  %ndarray.at = getelementptr %Signature, ptr %signature, i32 0, i32 2
  %header.at = getelementptr %Signature, ptr %signature, i32 0, i32 3
  %releases.at = getelementptr %Signature, ptr %signature, i32 0, i32 4
  %count.at = getelementptr %Signature, ptr %signature, i32 0, i32 5
  %foreign.at = getelementptr %Signature, ptr %signature, i32 0, i32 6
  %first = getelementptr %Signature, ptr %signature, i32 0, i32 7
  %foreign = load ptr, ptr %foreign.at
  %program = load ptr, ptr %signature
  %fixed = load ptr, ptr %fixed.at
  %ndarray = load ptr, ptr %ndarray.at
  %header = load i64, ptr %header.at
  %releases = load i64, ptr %releases.at
  %count = load i64, ptr %count.at
  %buffers = alloca ptr, i64 %count
  %views = alloca %View, i64 %count
  %complete = icmp eq i64 %given, %count
  br i1 %complete, label %next, label %give.up
next:
  %number = phi i64 [0, %entry], [%following, %accept]
  %expected = phi ptr [%first, %entry], [%rest, %accept]
  %object.at = getelementptr ptr, ptr %objects, i64 %number
  %object = load ptr, ptr %object.at
  %array = getelementptr i8, ptr %object, i64 %header
  %type.at = getelementptr ptr, ptr %array, i64 -1
  %type = load ptr, ptr %type.at
  %following = add i64 %number, 1
  %our.size.at = getelementptr i64, ptr %expected, i64 1
  %our.rank.at = getelementptr i64, ptr %expected, i64 2
  %our.rank = load i64, ptr %our.rank.at
  %view = getelementptr %View, ptr %views, i64 %number
  %exporter.at = getelementptr %View, ptr %view, i32 0, i32 1
  store ptr null, ptr %exporter.at
  %is.array = icmp eq ptr %type, %ndarray
  br i1 %is.array, label %layout, label %other
other:
  %is.foreign = icmp eq ptr %type, %foreign
  br i1 %is.foreign, label %export, label %refuse
export:
  %status = call i32 @PyObject_GetBuffer(ptr %object, ptr %view, i32 u0x38)  ; C-contiguous
  %exported = icmp eq i32 %status, 0
  br i1 %exported, label %viewed, label %unviewed
unviewed:
  call void @PyErr_Clear()
  store ptr null, ptr %exporter.at
  br label %refuse
viewed:
  %size.at = getelementptr %View, ptr %view, i32 0, i32 3
  %ndim.at = getelementptr %View, ptr %view, i32 0, i32 5
  %view.shape.at = getelementptr %View, ptr %view, i32 0, i32 7
  %size = load i64, ptr %size.at
  %our.size = load i64, ptr %our.size.at
  %narrow.ndim = load i32, ptr %ndim.at
  %ndim = zext i32 %narrow.ndim to i64
  %same.size = icmp eq i64 %size, %our.size
  %same.ndim = icmp eq i64 %ndim, %our.rank
  %suits = and i1 %same.size, %same.ndim
  br i1 %suits, label %extents, label %refuse
layout:
  %rank.at = getelementptr %Array, ptr %array, i32 0, i32 1
  %dtype.at = getelementptr %Array, ptr %array, i32 0, i32 5
  %flags.at = getelementptr %Array, ptr %array, i32 0, i32 6
  %array.shape.at = getelementptr %Array, ptr %array, i32 0, i32 2
  %narrow.rank = load i32, ptr %rank.at
  %rank = zext i32 %narrow.rank to i64
  %dtype = load ptr, ptr %dtype.at
  %flags = load i32, ptr %flags.at
  %our.dtype = load ptr, ptr %expected
  %needed = and i32 %flags, u0x101  ; aligned and C-contiguous
  %same.rank = icmp eq i64 %rank, %our.rank
  %same.dtype = icmp eq ptr %dtype, %our.dtype
  %plain = icmp eq i32 %needed, u0x101
  %alike = and i1 %same.rank, %same.dtype
  %fits = and i1 %alike, %plain
  br i1 %fits, label %extents, label %refuse
extents:
  %shape.at = phi ptr [%array.shape.at, %layout], [%view.shape.at, %viewed]
  %data.at = phi ptr [%array, %layout], [%view, %viewed]
  %shape = load ptr, ptr %shape.at
  %our.shape = getelementptr i64, ptr %expected, i64 3
  %bytes = shl i64 %our.rank, 3
  %difference = call i32 @memcmp(ptr %shape, ptr %our.shape, i64 %bytes)
  %same.shape = icmp eq i32 %difference, 0
  br i1 %same.shape, label %accept, label %refuse
accept:
  %data = load ptr, ptr %data.at
  %buffer.at = getelementptr ptr, ptr %buffers, i64 %number
  store ptr %data, ptr %buffer.at
  %rest = getelementptr i64, ptr %our.shape, i64 %our.rank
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
  call void @release(ptr %views, i64 %count)
  %error = call ptr @PyErr_Occurred()
  %finished = icmp eq ptr %error, null
  br i1 %finished, label %succeed, label %raise
succeed:
  %true = call ptr @PyBool_FromLong(i64 1)
  ret ptr %true
raise:
  ret ptr null
refuse:
  call void @release(ptr %views, i64 %following)
  br label %give.up
give.up:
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
