import pickle
from dataclasses import replace

import pytest

import eqsat
from eqsat.ir.builder import Builder
from eqsat.ir.literal import Literal
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.verify import verify
from programs import build, ops, tensor


def region_with(**changes):
    region = build(lambda b, x: b.add("negate", x), tensor(2, 3)).entry.body
    return replace(region, nodes=(region.nodes[0], replace(region.nodes[1], **changes)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"type": tensor(3, 2)}, "its operands give tensor<2x3xf32>"),
        ({"operands": (1,)}, "before its definition"),
        ({"operands": (0, 0)}, "takes 1 operand, got 2"),
        ({"op": "not"}, "not defined on f32"),
        ({"op": "transpose"}, "permutation must be a list of integers"),
        ({"op": "frobnicate"}, "unknown op"),
    ],
)
def test_a_damaged_node_is_found(changes, message):
    with pytest.raises(eqsat.Error, match=message):
        verify(region_with(**changes))


def test_damage_inside_a_region_is_found():
    builder = Builder([tensor(dtype="i1"), tensor(2, 3)])
    results = builder.add_with_regions("if", [0, 1], [region_with(), region_with(op="not")])
    with pytest.raises(eqsat.Error, match=r"\(if\).*\(not\)"):
        verify(builder.finish(results))


def test_constants_are_equal_by_their_bits():
    assert Literal(tensor(2), 0.0) != Literal(tensor(2), -0.0)
    assert Literal(tensor(2), float("nan")) == Literal(tensor(2), [float("nan")] * 2)
    assert not Literal(tensor(2), [0.0, -0.0]).is_splat
    assert Literal(tensor(2, 1), 1.0) != Literal(tensor(1, 2), 1.0)


def test_dead_nodes_go_and_parameters_stay():
    module = build(lambda b, x, y: [b.add("exp", y), b.add("abs", x)][1:], tensor(2), tensor(2))
    region = without_redundancy(module.entry.body)
    verify(region)
    assert [node.op for node in region.nodes] == ["parameter", "parameter", "abs"]


def test_no_stage_recurses_over_the_depth_of_a_program():
    def chain(builder, x):
        for _ in range(3000):
            x = builder.add("add", x, 0)
        return x

    module = pickle.loads(pickle.dumps(eqsat.parse(str(build(chain, tensor(dtype="i32"))))))
    assert len(ops(eqsat.optimize(module).module)) == 3000
    assert eqsat.interpret(module, 2) == eqsat.compile(module, optimize=False)(2) == 6002
