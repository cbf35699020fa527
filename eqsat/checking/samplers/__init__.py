"""Type inference run backwards: a result type in, random attributes and operand types out.

Each op that rules may name has a sampler. Start with `op_draft.py`.
"""
