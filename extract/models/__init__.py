"""Cost models: an e-node or a region in, a number out. Start with `base.py`, then `cpu.py`."""
