"""Builds IR from array-style code: tensors with operators in, nodes of a `Builder` out.

Front ends and decompositions share these. Start with `tensor.py`.
"""
