"""The typed, immutable SSA form that every other part reads and writes.

Start with `graph.py` (nodes and regions) and `types.py`. `module.py` is what users hold, `ops/` is
the registry of ops, `builder.py` and `building/` make regions, and `rewriter.py` copies them.
`signature/` describes a program's inputs and outputs.
"""
