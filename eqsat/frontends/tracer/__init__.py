"""`eqsat.trace`: runs a NumPy function on traced arrays, which record what is done to them.

In: a Python function and example arguments. Out: a `Module`.
Start at `program.py`. `control.py` has the loops and branches, `core/` the traced array,
`numpy/` the functions that can be called on one, and `following/` the calls that NumPy does not
hand over by itself.
"""
