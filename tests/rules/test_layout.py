"""What is left of programs that mostly move their elements around. All of it is exact."""

import numpy as np
import pytest
from algebra import along, take, total

from eqsat.ir.types import DType
from programs import ops

X = (80, 70)


def join(*parts, axis=0):
    return parts[0].op("concatenate", *parts[1:], axis=axis)


def padded(x, value=0.0):
    return x.op("pad", x.full(value), low=(2, 0), high=(3, 0), interior=(0, 0))


def flipped(x):
    return x.op("reverse", axes=(0,))


def starts(x, *numbers):
    return [x.full(number, dtype=DType.i32) for number in numbers]


def updated(x, y):
    at = [total(y, 0, 1).convert(DType.i32), *starts(x, 0)]
    row = y.slice(0, 0, 1)
    return x.op("dynamic_update_slice", row, *at).op("dynamic_slice", *at, sizes=row.shape)


def scattered(x, y):
    numbers = {"window": (0,), "collapsed": (0,), "index_map": (0,), "index_axis": 0}
    at = x.full(np.array([3]), (1,), DType.i32)
    written = x.op("scatter", at, y.at(0, 0), batch=((), ()), combiner="replace", **numbers)
    return written.slice(0, 10, 20)


CASES = {
    "split_and_join": (lambda x, _: join(x.slice(0, 0, 9), x.slice(0, 9, 80)), []),
    "join_and_split": (lambda x, y: join(x, y, x).slice(0, 80, 160), []),
    "pad_and_cut": (lambda x, _: padded(x).slice(0, 2, 82), []),
    "sum_of_padded": (lambda x, _: total(padded(x), 0), ["constant", "reduce"]),
    "reverses": (lambda x, y: flipped(flipped(x) * flipped(y)), ["multiply"]),
    "reshapes": (lambda x, y: (x.reshape(5600) - y.reshape(5600)).reshape(*X), ["subtract"]),
    "even_gather": (lambda x, _: take(x, [[1], [4], [7]], (0,)), ["slice"]),
    "gather_out_of_bounds": (lambda x, _: take(x, [[79], [80]], (0,)), ["constant", "gather"]),
    "clamped_start": (
        lambda x, _: x.op("dynamic_slice", *starts(x, 99, -1), sizes=(2, 2)),
        ["slice"],
    ),
    "read_of_update": (updated, ["slice"]),
    "read_beside_scatter": (scattered, ["slice"]),
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_needed_ops_are_left(traced, name):
    function, left = CASES[name]
    assert ops(traced(function, X, X, fast_math=False).module) == left


def test_a_costly_op_comes_before_a_broadcast_and_after_a_slice(traced):
    def program(x, v):
        return (x.op("log1p") + along(1, v, x).op("exp")).slice(0, 0, 10)

    nodes = traced(program, X, (70,), fast_math=False).module.entry.body.nodes
    shapes = {node.op: node.type.shape for node in nodes}
    assert (shapes["log1p"], shapes["exp"]) == ((10, 70), (70,))


def grouped_queries(queries, keys):
    """Each head of the keys is repeated for its group of the queries' heads."""
    (heads, _, _), (shared, *matrix) = queries.shape, keys.shape
    repeated = keys.broadcast((shared, heads // shared, *matrix), [0, 2, 3]).reshape(heads, *matrix)
    return queries.op("dot", repeated, batch=((0,), (0,)), contract=((2,), (2,)))


def test_heads_that_a_group_of_queries_shares_are_not_repeated(traced):
    result = traced(grouped_queries, (8, 16, 64), (2, 1024, 64), fast_math=False)
    assert "broadcast" not in ops(result.module)


def test_an_empty_repeated_operand_may_have_any_number_of_groups(traced):
    def program(x, y):
        repeated = y.broadcast((3, 4, 2, 0), []).reshape(1, 2, 0)
        return x.op("dot", repeated, batch=((0,), (0,)), contract=((1,), (1,)))

    assert traced(program, (1, 2, 1), ()).module.entry.body.nodes[-1].type.shape == (1, 1, 0)
