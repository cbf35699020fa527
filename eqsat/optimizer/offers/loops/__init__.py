"""Loops, rolled or unrolled, in; the same work as batched ops out.

`rules/algebra/loops.rules` has the identities. Start with `offering.py` for a `while`, and with
`siblings.py` for an unrolled loop. `vectorizing/` does one op for all trips at once.
"""
