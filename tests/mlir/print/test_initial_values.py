"""A printed reduction means the same however often its initial value enters."""

import numpy as np
import pytest

import eqsat
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.graph import Region
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import parts_of
from programs import build, tensor

X = np.float32(np.random.default_rng(0).integers(-4, 5, (4, 5)))
SLIDING = {"window": (2, 3), "stride": (2, 1), "low": (1, -1), "high": (2, 2)}
SLIDING |= {"base_dilation": (2, 1), "window_dilation": (1, 2)}
SUM = region_of(lambda a, b: [a + b + 1], [tensor()] * 2)
BOTH = region_of(lambda a, b, c, d: [a + c, b.op("maximum", d)], [tensor()] * 4)
POOLING = {"window": (2, 2), "stride": (1, 1), "low": (0, 0), "high": (1, 1)}
POOLING["regions"] = tuple(
    region_of(body, [tensor()] * 2) for body in (lambda a, b: [a >= b], lambda a, b: [a + b])
)
REDUCTIONS = {
    "sum": lambda x, c: x.results("reduce", c, axes=(1,), combiner="add"),
    "product": lambda x, c: x.results("reduce", c, axes=(0,), combiner="multiply"),
    "maximum of one": lambda x, c: x.results("reduce", c, axes=(), combiner="maximum"),
    "window": lambda x, c: x.results("reduce_window", c, combiner="add", **SLIDING),
    "body": lambda x, c: x.results("reduce_with", c, axes=(0,), regions=(SUM,)),
    "body of one": lambda x, c: x.results("reduce_with", c, axes=(), regions=(SUM,)),
    "two inputs": lambda x, c: x.results("reduce_with", x, c, c, axes=(0, 1), regions=(BOTH,)),
    "window with a body": lambda x, c: x.results(
        "reduce_window_with", c, regions=(SUM,), **SLIDING
    ),
    "select and scatter": lambda x, c: x.results("select_and_scatter", x, c, **POOLING),
}


def program(function, init=None):
    def body(builder, x, given):
        x = Tensor(builder, x)
        start = Tensor(builder, given) if init is None else x.full(init)
        return [result.value for result in function(x, start)]

    return build(body, tensor(4, 5), tensor())


def entering_twice(region: Region):
    """The same function, with each initial value combined with itself first."""

    def body(builder, *parameters):
        def copy(_, node, operands):
            if node.op.startswith(("reduce", "select_and")):
                number = len(parts_of(node.type))
                inits = operands[-number:]
                if node.attrs.regions:
                    inits = builder.inline(node.attrs.regions[-1], inits * 2)
                else:
                    inits = [builder.add(node.attrs["combiner"], *inits * 2)]
                operands = (*operands[:-number], *inits)
            return builder.copy(node, operands)

        return list(map_nodes(region, parameters, copy))

    return build(body, *region.parameters)


@pytest.mark.parametrize("init", [None, 3])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_the_initial_value_enters_once_under_any_reading(name, init, upstream):
    module, arguments = program(REDUCTIONS[name], init), (X, np.float32(3))
    again = eqsat.parse(text := str(module))
    assert str(again) == text and upstream(text).operation.verify()
    for reading in (again, entering_twice(again.entry.body)):
        np.testing.assert_equal(*(eqsat.interpret(m, *arguments) for m in (reading, module)))


def test_a_reduction_of_one_element_starts_from_the_identity():
    text = str(program(REDUCTIONS["maximum of one"], 3))
    assert "0xFF800000" in text and "= stablehlo.maximum" in text


def test_halves_are_still_rounded_once():
    def total(builder, x, init):
        return builder.add("reduce", x, init, axes=(0,), combiner="add")

    again = eqsat.parse(str(build(total, tensor(2, dtype="f16"), tensor(dtype="f16"))))
    assert eqsat.interpret(again, np.float16([4e4, 4e4]), np.float16(-4e4)) == 4e4


def log_add_exp(a, b):
    return [(a.op("exp") + b.op("exp")).op("log")]


def larger(a, b):
    return [(a > b).select(a, b)]


def windows(function):
    body = region_of(function, [tensor()] * 2)
    return lambda x, c: x.results("reduce_window_with", c, regions=(body,), **SLIDING)


@pytest.mark.parametrize(
    ("function", "init"),
    [
        (REDUCTIONS["sum"], 0),
        (REDUCTIONS["window"], 0),
        (REDUCTIONS["product"], 1),
        (REDUCTIONS["two inputs"], 0),
        (REDUCTIONS["maximum of one"], -np.inf),
        (REDUCTIONS["select and scatter"], 0),
        (lambda x, c: x.results("reduce", c, axes=(0,), combiner="minimum"), None),
        (windows(log_add_exp), -np.inf),
        (windows(larger), None),
    ],
)
def test_an_identity_or_an_idempotent_initial_value_stays(function, init):
    module = program(function, init)
    assert eqsat.parse(str(module)).entry.body == module.entry.body
