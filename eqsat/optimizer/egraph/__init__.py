"""Equality saturation on egglog: a region and rules in, an immutable snapshot of the e-graph out.

Start with `scheduler.py`. `encoding.py` stores a region in egglog, `search.py` and `matcher.py`
compile a rewrite, and `derivation.py` explains a result.
"""
