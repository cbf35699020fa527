"""`eqsat rules check`: a rule in, a verdict or a small counterexample out.

It draws instances from the rule's own text, and compares the two sides in the interpreter and in
egglog. Start with `check.py`.
"""
