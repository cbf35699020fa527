"""What every kernel is written with: fused nodes in, vectorized loop nests over them out.

Start with `formula.py` (one element, with views as index arithmetic), then `frame.py`, `loops.py`.
"""
