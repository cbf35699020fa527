"""Shows that two elements are equal, or that a matrix has a property. Start with `goals.py`."""
