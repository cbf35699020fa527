"""Readers for the elementwise dialects, arith and math, on scalars and on tensors alike."""
