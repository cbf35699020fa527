"""The threads that run a kernel's tasks: eqsat's own, or those borrowed from another library.

Start with `pool.py`.
"""
