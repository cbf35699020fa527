"""The native backend: a region in, object code for `eqsat.runtime` out.

Start with `pipeline.py`, which lists the passes: `lowering/`, `packing.py`, `schedule/`, and then
`program.py`, which emits `kernels/`. Those are written with `nests/`, `math/` and `llvm/`.
`cost/` estimates their time, and `machine.py` has the cache sizes, block sizes and unit times.
"""
