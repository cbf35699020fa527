"""Importing this registers every implemented function and operator."""

# ruff: noqa: F401
from eqsat.frontends.tracer.numpy import (
    arranging,
    calculus,
    creation,
    indexing,
    masks,
    ordering,
    reductions,
    signals,
    statistics,
)
from eqsat.frontends.tracer.numpy.elementwise import functions, operators, ufuncs
from eqsat.frontends.tracer.numpy.linalg import factorizations, matrices, norms, products, scipy
