"""Causal attention in, the same in sections of queries that skip the keys they cannot see out.

Start with `sections.py`, which builds the form. `hidden.py` finds what a mask hides, and
`places.py` follows the axes of queries and keys through views.
"""
