"""A large region and a way to improve a small one in, the improved region out.

It cuts at narrow points, so that no e-graph grows with the program. Start with `parts.py`.
"""
