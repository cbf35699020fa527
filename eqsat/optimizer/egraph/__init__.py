"""Equality saturation on egglog: a region and rules in, an immutable snapshot of the e-graph out.

Start with `scheduler.py`. `encoding.py` stores a region in egglog, `query.py` and `search.py` find
matches, `matcher.py` applies a rewrite to them, and `derivation.py` explains a result.
"""
