"""Turns JAX's linear algebra into the IR's ops for it, by primitive or by structure.

`primitives.py` has the lowering rules, which write each op as a custom call. `fingerprints.py` lets
them tell that a jaxpr is one of JAX's own formulas. `solves.py` then joins an LU and its solve.
`tridiagonal.py` writes out the one solve for which the IR has no op.
"""
