"""`eqsat rules prove`: a rule in; a proof's scope, a counterexample or an obstacle out.

It executes the rule's own text on symbolic tensors, and needs Z3. Start with `prove.py`.
"""
