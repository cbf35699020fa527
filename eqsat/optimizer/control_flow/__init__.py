"""A region in, the same with simpler loops and branches out.

These are IR passes and not rules, since no e-graph sees both sides of a body's edge: constant
branches, dead loop state and loop-invariant code motion. Start with `simplify.py`.
"""
