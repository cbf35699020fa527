"""A saturated e-graph and a cost model in, the cheapest program found out.

Start with `extractors.py`. `models/` price e-nodes, `pricing.py` makes that a problem on numbers,
`solvers/` solve it, and `refinement.py` corrects for fusion. `formats/` reads and writes e-graphs.
"""
