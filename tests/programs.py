"""Programs for tests: a short way to write one, or to draw a well-typed one."""

import random

import numpy as np
from hypothesis import strategies

from eqsat.ir.builder import Builder
from eqsat.ir.function import Function
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.types import DType, TensorType
from eqsat.reference.formats import widened
from eqsat.reference.interpreter import evaluate
from generator import Generator
from generator.values import special_values as special_values

seeds = strategies.integers(0, 2**32)


def tensor(*shape, dtype="f32"):
    return TensorType(shape, DType[dtype])


def module_of(region):
    return Module((Function("main", region),))


def build(body, *types):
    """The module of `body(builder, *parameters)`, which returns a value or a list of them."""
    builder = Builder(types)
    results = body(builder, *range(len(types)))
    return module_of(builder.finish([results] if isinstance(results, int) else results))


def splat(builder, value, like):
    return builder.constant(Literal(builder.type(like), value))


def reduce(builder, x, axes, combiner="add", init=0):
    start = builder.constant(Literal(builder.type(x).with_shape(()), init))
    return builder.add("reduce", x, start, axes=tuple(axes), combiner=combiner)


def ops(module):
    return [node.op for node in module.entry.body.nodes if node.op != "parameter"]


def small_integers(module, seed=0):
    """Arguments on which every order of accumulation gives the same bits."""
    generator = np.random.default_rng(seed)
    types = module.entry.body.parameters
    return [generator.integers(-4, 5, type.shape).astype(type.dtype.numpy) for type in types]


def assert_identical(got, want, what=""):
    """Equal in type and value, the sign of a zero included. All NaNs are alike."""
    got, want = (each if isinstance(each, tuple) else (each,) for each in (got, want))
    for ours, theirs in zip(got, want, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        for part in (np.real, np.imag) if ours.dtype.kind == "c" else (widened,):
            pair = part(ours), part(theirs)
            np.testing.assert_array_equal(*pair, what)
            if pair[0].dtype.kind == "f":
                np.testing.assert_array_equal(*(np.signbit(x) & (x == 0) for x in pair), what)


def assert_consistent(egraph, arguments):
    """Every e-node of an e-class has the same value."""
    values = []

    def value(node):
        if node.op == "parameter":
            return arguments[node.attrs["index"]]
        return evaluate(node.op, [values[operand] for operand in node.operands], node.attrs)

    for nodes in egraph.classes:
        values.append(value(nodes[0]))
    for nodes, expected in zip(egraph.classes, values, strict=True):
        for node in nodes[1:]:
            assert_identical(value(node), expected)


def random_program(seed, steps=12, extents=(1, 1, 2, 2, 3, 3, 4), odd=True, control=True):
    """A module, and arguments for which its results are determined to the bit.

    `odd` adds NaN, infinities, extreme integers and empty tensors; `control`, the ops that have
    regions or several results.
    """
    region, arguments = Generator(random.Random(seed), extents, odd, control).program(steps)
    return module_of(region), arguments
