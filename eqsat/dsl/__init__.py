"""The rule language: rule files in, checked rewrites out, and what a rewrite does with one match.

Start with `library.py`. `syntax/` parses, `resolve.py` and `direction.py` make rewrites of a rule,
and `application.py` evaluates guards and attributes with the functions of `functions/`.
"""
