"""E-graphs to and from files: egraph-serialize's JSON, and Graphviz. Start with `serialized.py`."""
