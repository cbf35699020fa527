"""`check_bounds`: a region goes in, and one that also returns its first bad index comes out.

The checks are ordinary ops, added before optimization. The fault is a result like any other, so no
rule can lose or reorder a check, whatever becomes of the access itself, and the backend needs no
trap. Start at `checks.py`. `accesses.py` lists the indices of an op, and `intervals.py` shows which
of them need no check. `eqsat/runtime/faults.py` turns the fault into an error.
"""
