"""The groups of options that commands share. Each module adds its flags, and acts on their values.

Start with `syntax.py`. `building.py` includes `optimization.py`, which includes `saturation.py`.
"""
