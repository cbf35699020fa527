"""What each op means, in NumPy: the oracle for native code, and the only constant folder."""
