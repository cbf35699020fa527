"""Equality saturation on egglog: a region and rules in, an immutable snapshot out."""
