"""Vectorizes a loop nest: affine maps and a scalar body in, ops on whole tensors out.

Start at `structured.py`. `loops.py` gives each scalar one axis for each loop that it depends on,
and `reductions.py` recognizes the accumulations.
"""
