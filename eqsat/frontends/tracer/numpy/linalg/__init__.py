"""Products, matrix functions, `numpy.linalg` and `scipy.linalg`.

In: traced matrices, perhaps in a batch. Out: dots, and the IR's ops of linear algebra.
Start at `factorizations.py`. NumPy computes those in double precision, and SciPy (`scipy.py`) in
the precision of the operands.
"""
