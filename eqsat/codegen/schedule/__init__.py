"""A lowered region in; its kernels, their order and their memory out.

Start with `fusion.py`, then `bands.py` (tiling across kernels) and `memory.py` (liveness).
`updates.py` makes room for updates in place.
"""
