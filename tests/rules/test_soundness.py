"""Every e-node of an e-class must have the same value, whether or not it would be extracted."""

from collections import Counter

import numpy as np
from hypothesis import given

import eqsat
from eqsat.reference.interpreter import evaluate
from programs import (
    assert_identical,
    build,
    random_program,
    reduce,
    seeds,
    small_integers,
    splat,
    tensor,
)


def assert_consistent(egraph, arguments):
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


@given(seeds)
def test_the_e_nodes_of_an_e_class_agree(seed):
    # With few distinct extents, a wrong permutation still has the right type.
    module, arguments = random_program(seed, extents=(1, 2, 2, 2), control=False)
    assert_consistent(eqsat.optimize(module, limits=eqsat.Limits(nodes=3000)).egraph, arguments)


def test_every_default_rule_is_exercised():
    def rare(b, x, n):
        counted = b.add("iota", shape=(2, 3, 4), axis=1, dtype=b.type(x).dtype)
        big = b.add("iota", shape=(70, 2, 70), axis=0, dtype=b.type(x).dtype)
        powers = [b.add("power", x, splat(b, e, x)) for e in (0, -2, 7, 10)]
        whole = b.add("slice", n, start=(0,), limit=(3,), stride=(1,))
        turned = b.add("transpose", big, permutation=(1, 2, 0))
        return [counted, turned, b.add("power", whole, splat(b, 21, n)), reduce(b, x, []), *powers]

    module = build(rare, tensor(3), tensor(3, dtype="i32"))
    result = eqsat.optimize(module, fast_math=True)
    assert_consistent(result.egraph, [np.float32([-2, 0.5, 4]), small_integers(module)[1]])
    applied = Counter(result.report.applied)
    for seed in range(12):
        module, arguments = random_program(seed, extents=(1, 2, 2, 2), odd=False, control=False)
        result = eqsat.optimize(module, limits=eqsat.Limits(nodes=3000))
        assert_consistent(result.egraph, arguments)
        applied.update(result.report.applied)
    assert [rule.name for rule in eqsat.default_rules() if not applied[rule.name]] == []
