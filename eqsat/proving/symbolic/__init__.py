"""Symbolic execution: terms, the paths through a rule's cases, and Z3 on integer conditions."""
