"""A file, a text or a Python function in, a module out.

Start with `loading.py`, which tells the formats apart. Each folder is one way to write a program.
"""
