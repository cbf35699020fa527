"""A small builder of LLVM IR: operations on Python objects in, the text of a module out.

Start with `assembler.py` (functions and loops), then `values.py` and `pointers.py`.
All three write their instructions through `emitter.py`. `merging.py` merges similar kernels.
"""
