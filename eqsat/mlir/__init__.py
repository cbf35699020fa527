"""StableHLO text to a module, and back.

`syntax/` parses text to a tree, `read/` turns that into IR, and `print/` writes IR as text.
`bytecode/` gets the text of binary files. Start with `read/reader.py`.
"""
