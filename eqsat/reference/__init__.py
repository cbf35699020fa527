"""What each op means, in NumPy: the oracle for native code, and the only constant folder.

A region and arrays go in, and arrays come out. Start with `interpreter.py`.
"""
