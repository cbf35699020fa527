"""NumPy's functions on traced arrays, one topic a file.

In: the arguments of a NumPy call. Out: traced arrays with the shapes, types and aliasing that NumPy
would give. Each function registers itself with `@implements`, and most are written in terms of
simpler ones. `catalog.py` lists the files. Start at `elementwise/ufuncs.py` and `indexing.py`.
"""
