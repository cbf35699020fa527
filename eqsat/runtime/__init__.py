"""Object code in, a Python function on NumPy arrays out. It imports nothing of the code generator.

Start with `binary.py` and `executable.py`. `call.ll` is the way in from Python, `threads/` has the
thread pool, and `jit.py` the one module that imports LLVM.
"""
