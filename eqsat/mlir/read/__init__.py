"""The syntax tree in, a typed module out, with calls inlined and captures made explicit.

Start with `reader.py`, which descends through `units.py`, `functions.py` and `blocks.py` to `ops/`.
"""
