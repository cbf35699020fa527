import pytest

import eqsat
from eqsat.cli import build_parser
from eqsat.extract.models.cpu import CpuCost
from eqsat.extract.models.portable import PortableCost
from eqsat.ir.literal import Literal
from programs import build, reduce, tensor

X, CUBE = tensor(256, 256), tensor(64, 64, 64)


def dot(b, x, y, contract=((1,), (0,))):
    return b.add("dot", x, y, batch=((), ()), contract=contract)


def surcharge(body, *types):
    region = build(body, *types).entry.body
    return PortableCost().program_cost(region) - CpuCost().program_cost(region)


def test_what_every_compiler_fuses_costs_the_same_under_both_models():
    assert surcharge(lambda b, x, y: dot(b, b.add("abs", x), y), X, X) == 0
    assert surcharge(lambda b, x: reduce(b, b.add("exp", x), [1]), X) == 0


def test_nothing_fuses_into_a_product():
    def columns(b, x, y):
        return dot(b, b.add("slice", x, start=(0, 0), limit=(256, 256), stride=(1, 1)), y)

    assert surcharge(lambda b, x, y: b.add("abs", dot(b, x, y)), X, X) > 0
    assert surcharge(columns, tensor(256, 512), X) > 0 == surcharge(columns, tensor(512, 256), X)


def test_a_batch_that_does_not_lead_is_copied():
    def batched(axis):
        def body(b, x, y):
            return b.add("dot", x, y, batch=((axis,), (0,)), contract=((2,), (1,)))

        return surcharge(body, CUBE, CUBE)

    # Both pay for a library call on each matrix.
    assert batched(1) > 2 * batched(0) > 0


def test_a_transpose_that_moves_the_minor_axis_is_copied():
    def moved(permutation):
        return surcharge(
            lambda b, x: reduce(b, b.add("transpose", x, permutation=permutation), [2]), CUBE
        )

    assert moved((0, 2, 1)) > 10 * moved((1, 0, 2)) > 0


def test_a_scale_that_fuses_before_a_product_is_not_moved_after_it():
    def body(b, x, y):
        scaled = b.add("multiply", b.add("abs", x), b.constant(Literal(b.type(x), 0.3)))
        return dot(b, scaled, y)

    module = build(body, tensor(256, 256), tensor(256, 128))
    assert eqsat.optimize(module, fast_math=True).module.entry.body.nodes[-1].op == "dot"


def test_a_product_does_not_read_through_a_transpose_that_has_other_readers():
    def body(b, x, y, v):
        turned = b.add("transpose", x, permutation=(1, 0))
        return [b.add("add", y, turned), dot(b, v, turned, ((0,), (1,)))]

    nodes = eqsat.optimize(build(body, X, X, tensor(256))).module.entry.body.nodes
    (product,) = (node for node in nodes if node.op == "dot")
    assert [nodes[operand].op for operand in product.operands] == ["parameter", "parameter"]


@pytest.mark.parametrize(("command", "model"), [("opt", "portable"), ("run", "cpu")])
def test_the_default_model_is_that_of_whoever_runs_the_program(command, model):
    assert build_parser().parse_args([command, "program.mlir"]).cost == model
