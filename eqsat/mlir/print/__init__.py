"""Functions of the IR in, StableHLO text out. Start with `printer.py`."""
