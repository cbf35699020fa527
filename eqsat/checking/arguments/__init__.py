"""The values on which an instance is tested. Start with `trials.py`."""
