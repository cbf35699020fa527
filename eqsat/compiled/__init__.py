"""What `eqsat.compile` returns, and the cached stages that build it.

Start with `program.py`. `stages.py` optimizes and compiles through the cache. For open sizes,
`templates.py` makes a module for the arguments of a call, and `precedents.py` shortens its
optimization. `saving.py` turns a program into a file and back. `bounds/` adds bounds checks.
"""
