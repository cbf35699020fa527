"""An op and its operands on every trip in, one op for all trips out, as `jax.vmap` does it.

Start with `vectorizer.py`.
"""
