"""Extraction by integer linear programming (ILP). Start with `search.py`."""
