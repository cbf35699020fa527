"""Vectors in registers in, an elementwise op's result out.

Start with the table in `elementwise.py`. docs/numerics.md states each function's error bound.
"""
