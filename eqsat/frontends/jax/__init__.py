"""`eqsat.jit`: a JAX function goes in, and an optimized function on JAX arrays comes out.

JAX traces the function and lowers it to StableHLO (`lowering.py`), which is read into the IR
(`reading.py`) and optimized. Then eqsat's own code runs it (`native.py`), or XLA does (`xla.py`).
`scatters.py` and `linear_algebra/` adapt those ops, and `refusals.py` locates errors in user code.

Start with `jitted.py`, which keeps one program for each signature, and go on to `native.py`.
The package uses a few of JAX's internals, so CI tests it on the oldest and the newest JAX.
"""
