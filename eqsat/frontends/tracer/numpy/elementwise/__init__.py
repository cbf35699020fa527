"""Operators, ufuncs and the other elementwise functions.

In: operands of any types and shapes. Out: elementwise ops on operands promoted and broadcast as
NumPy does it. Start at `ufuncs.py`, which chooses the types; `formulas.py` has each ufunc's ops.
"""
