"""Follows the user's code into the calls that NumPy does not hand to a traced array.

NumPy dispatches on operands, so `np.zeros(3)`, `np.array([x, y])`, `math.exp(x)` and SciPy never
reach the tracer by themselves. Patching them would affect other threads. The tracer instead runs
private copies of the user's functions, in which each call first asks what to call.

In: a callable. Out: one that does the same, and accepts traced values in more places.
Start at `calls.py`. `instrumenting.py` copies the bytecode, and `python.py` has the builtins.
"""
