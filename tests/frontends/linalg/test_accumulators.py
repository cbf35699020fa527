"""`outs` enter a reduction once, and never as an init that another compiler may repeat."""

import numpy as np
import pytest
from linalg_programs import assert_gives

import eqsat

REDUCE = (
    "linalg.reduce {{ arith.{0}f }} ins(%x : !in) outs(%start : !out) dimensions = [2]",
    "1x1",
)
POOL = ("linalg.pooling_ncw_sum ins(%x, %w : !in, !window) outs(%start : !out) -> !out", "1x1x1")


def program(op, shape, dtype="f32", start="%s", name="add"):
    return eqsat.parse(f"""!in = tensor<1x1x4x{dtype}>
    !out = tensor<{shape}x{dtype}>
    !window = tensor<4x{dtype}>
    func.func @main(%x: !in, %s: {dtype}) -> !out {{
      %five = arith.constant 5.0 : {dtype}
      %w = tensor.empty() : !window
      %start = tensor.splat {start} : !out
      %r = {op.format(name)}
      return %r : !out
    }}""")


@pytest.mark.parametrize("start", ["%s", "%five"])
@pytest.mark.parametrize(
    ("form", "name", "identity", "want"),
    [(REDUCE, "add", 0, 13), (REDUCE, "mul", 1, 80), (POOL, "add", 0, 13)],
)
def test_a_reduction_starts_from_its_identity(form, name, identity, want, start):
    module = program(*form, start=start, name=name)
    body = module.entry.body
    (reduce,) = (node for node in body.nodes if node.op.startswith("reduce"))
    assert body.nodes[reduce.operands[1]].attrs["value"].data == identity
    arrays = [np.full((1, 1, 4), 2, "f4"), np.float32(5)]
    assert_gives(module, arrays, np.full(body.result_types[0].shape, want))


@pytest.mark.parametrize("form", [REDUCE, POOL])
def test_a_sum_of_f16_does_not_overflow_before_outs_enter(form):
    x = np.full((1, 1, 4), 20_000, "f2")
    assert eqsat.interpret(program(*form, "f16"), x, np.float16(-60_000)).item() == 20_000


def test_a_sum_of_negative_zeros_keeps_the_sign_of_outs():
    module, x = program(*REDUCE), np.full((1, 1, 4), -0.0, "f4")
    signs = [np.signbit(eqsat.interpret(module, x, np.float32(s))).item() for s in (0.0, -0.0)]
    assert signs == [False, True]
