"""Partitioning: a large region and an optimizer for small ones in, the optimized region out.

Cuts lie where few values are live, and no e-graph grows with the program. Start with `parts.py`.
"""
