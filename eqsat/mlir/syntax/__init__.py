"""MLIR text in, a tree of operations out, with pretty and generic forms brought to one shape.

It knows no op's meaning. Start with `parser.py` and `grammar.lark`; `tree.py` is the output.
"""
