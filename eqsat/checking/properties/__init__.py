"""Properties, for the checker: whether a value has one, and values that do.

A property that has a `means` needs nothing here. A default one without it is a row of `TESTS` in
`membership.py`, and a row of `STRUCTURES` in `structures.py` makes values that have it.
"""
