"""The traced array: an IR value with NumPy's interface, mutation and aliasing.

In: the operators and NumPy calls that the user's function makes. Out: nodes of the current region.
Start at `array.py`. `dispatch.py` finds the implementation of a call, `operands.py` converts its
arguments, `memory.py` turns writes and views into SSA values, and `scope.py` holds the region.
`workspace.py` has the real arrays that may become traced.
"""
