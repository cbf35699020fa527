"""A module and rules in, a cheaper module and a report out.

Start with `driver.py`, which lists the passes. `egraph/` saturates a region, `control_flow/`
simplifies loops and branches, and `partition/` cuts a large region into parts. The folder is not
called `optimize`, since importing it would then replace the function `eqsat.optimize`.
"""
