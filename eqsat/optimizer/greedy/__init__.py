"""Rules applied in one pass over a region, in linear time and without an e-graph.

`rewriter.py` has the pass, and the other files each choose the rules for one use of it.
"""
