"""The solver's meaning of ops, of the functions in expressions, and of properties.

An op takes symbolic tensors and attributes, states the conditions under which it is valid, and
gives a tensor whose element is a term of its index.
"""
