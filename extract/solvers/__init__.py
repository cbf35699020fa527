"""Extraction on numbers alone: a `Problem` in, one e-node for each e-class out.

Start with `problem.py`. `greedy.py` and `local_search.py` are heuristics; `exact/` proves optima.
"""
