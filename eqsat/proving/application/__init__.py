"""Applies a rewrite to symbolic tensors, as `eqsat/dsl/application.py` does to one match.

Each class adds to the one before: `Evaluation`, `Guards`, `Patterns` and `Matching`.
"""
