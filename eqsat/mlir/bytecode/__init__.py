"""MLIR bytecode, portable artifacts and `jax.export` files in, text out.

Start with `formats.py`.
"""
