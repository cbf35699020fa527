"""One module for each command: `add_command` declares its syntax, and names what runs it.

Start with `opt.py`, the shortest.
"""
