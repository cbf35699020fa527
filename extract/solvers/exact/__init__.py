"""Extraction by integer programming: prune, split into independent parts, and solve each."""
