"""Equal forms that no pattern can state: a region in, more nodes and their equalities out.

A `builtin` in a rule file switches each on. The e-graph starts with both forms, rules go on from
either, and the cost model chooses. Start with `catalog.py`, which lists them.
"""
