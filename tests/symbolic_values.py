"""Evaluates the prover's terms at known indices, with the interpreter for each scalar op."""

import itertools

import numpy as np

from eqsat.dsl.functions import splat
from eqsat.ir.ops import OPS
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import DType, TensorType
from eqsat.proving.semantics.tensor import value_of
from eqsat.proving.symbolic.terms import Term, rebuilt, substituted, symbols
from eqsat.reference.interpreter import evaluate


class Broken(Exception):
    """A hypothesis is false."""


class Values:
    def __init__(self, arrays):
        self.arrays = arrays

    def index(self, x):
        if isinstance(x, tuple):
            return tuple(map(self.index, x))
        if not isinstance(x, Term):
            return x
        if x.op == "index" and x.args[0].op == "last update":
            return self.last_update(*x.args[0].args[1:])
        if x.op == "index":
            return int(self.element(x.args[0]))
        return rebuilt(x.op, self.index(x.args))

    def last_update(self, axis, places, shape, index):
        def at(x, k):
            if isinstance(x, tuple):
                return tuple(at(each, k) for each in x)
            if not isinstance(x, Term):
                return x
            return k[x.args[0]] if x.op == "any index" else rebuilt(x.op, at(x.args, k))

        hits = [k for k in np.ndindex(shape) if self.index(at(places, k)) == self.index(index)]
        return hits[-1][axis] if hits else -1

    def element(self, x):
        dtype, *args = x.args
        match x.op:
            case "read":
                index = self.index(args[1])
                assert min(index, default=0) >= 0
                return np.asarray(self.arrays[args[0]][index])
            case "literal":
                return splat(value_of(x), TensorType((), dtype)).data
            case "ratio":
                return np.asarray(float(args[0])).astype(dtype.numpy)
            case "neutral":
                return identity_of(args[0], dtype).data
            case "count" | "integer":
                count = np.asarray(self.index(args[0]))
                assert x.op == "count" or count.astype(dtype.numpy) == count
                return applied("convert", dtype, [count])
            case "given":
                if not self.element(args[1]):
                    raise Broken
                return self.element(args[0])
            case "in order":
                return self.element(args[0])
            case "apply":
                return applied(args[0], dtype, list(map(self.element, args[2])), args[1])
            case "cases":
                chosen = [value for condition, value in args[0] if self.index(condition)]
                assert len(chosen) <= 1
                return self.element(chosen[0] if chosen else args[1])
            case "fold":
                kind, init, ranges, body = args
                total = self.element(init)
                for k in itertools.product(*(range(self.index(n)) for _, n in ranges)):
                    term = self.element(substituted(body, dict(zip(dict(ranges), k, strict=True))))
                    total = applied("add" if kind == "dot" else kind, dtype, [total, term])
                return total
            case "entry":
                return self.entry(*args)
        raise AssertionError(x)

    def matrix(self, a):
        dtype, indices, extents, body = a.args
        elements = (
            self.element(substituted(body, dict(zip(indices, k, strict=True))))
            for k in np.ndindex(extents)
        )
        return np.array(list(elements), dtype.numpy).reshape(extents)

    def entry(self, op, attributes, matrices, index):
        operands, part = list(map(self.matrix, matrices)), None
        if op == "triangular_solve":
            left, lower = "left" in attributes, "lower" in attributes
            attributes = left, lower, False, "NO_TRANSPOSE"
        elif op == "lu_solve":
            operands[1] = operands[1][:, 0]
        elif op in ("lu", "qr", "eigh", "eigvalsh", "svd", "svdvals"):
            part, *attributes = attributes
        names = [attribute.name for attribute in OPS[op].attributes]
        result = evaluate(op, operands, dict(zip(names, attributes, strict=False)))
        return np.asarray((result[part] if isinstance(result, list) else result)[index])

    def array(self, shape, dtype, element):
        elements = [element(index) for index in np.ndindex(shape)]
        assert not any(x.op == "choice" for x in symbols(tuple(elements)))
        return np.array([self.element(x) for x in elements], dtype.numpy).reshape(shape)


def applied(op, dtype, operands, attributes=()):
    if op == "conjugate":
        return np.conj(operands[0])
    op = "multiply" if op == "product" else op
    names = [attribute.name for attribute in OPS[op].attributes]
    attrs = {"dtype": dtype} if "dtype" in names else dict(zip(names, attributes, strict=True))
    with np.errstate(all="ignore"):
        result = np.asarray(evaluate(op, operands, attrs))
    assert DType.of(result) is dtype
    return result
