"""A planned kernel in, its estimated nanoseconds out. Start with `estimate.py`."""
