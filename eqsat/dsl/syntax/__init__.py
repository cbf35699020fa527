"""Rule text in, the tree of `tree.py` out. Start with `grammar.lark`."""
