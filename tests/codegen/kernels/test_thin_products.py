"""Matrix-vector products, and those of few rows or columns, which accumulate several results."""

import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.building.tensor import region_of
from eqsat.runtime import jit
from programs import assert_identical, module_of, small_integers, tensor


def product(a, b, left=1, right=0):
    return a.op("dot", b, batch=((), ()), contract=((left,), (right,)))


@pytest.mark.parametrize(
    ("m", "k", "n", "dtype"),
    [(67, 301, 1, "f64"), (45, 290, 3, "f32"), (3, 70, 37, "f64"), (13, 40, 7, "i32")],
)
def test_every_layout_agrees_with_the_interpreter(m, k, n, dtype):
    def products(a, a_turned, b, b_turned, bias):
        return [
            product(x, y, left, right) - bias
            for left, x in enumerate((a_turned, a))
            for right, y in enumerate((b, b_turned))
        ]

    types = [tensor(*shape, dtype=dtype) for shape in ((m, k), (k, m), (k, n), (n, k), (m, n))]
    module = module_of(region_of(products, types))
    arguments = small_integers(module)
    got = compile_region(module.entry.body, 2)(*arguments)
    assert_identical(got, eqsat.interpret(module, *arguments))


def test_tiling_across_kernels_leaves_the_columns_of_a_matrix_together():
    def recurrence(x, w, u, h):
        return [abs(product(x, w, 0) + product(h, u, 0))]

    shapes = (2048,), (2048, 64), (64, 64), (64,)
    region = region_of(recurrence, [tensor(*shape, dtype="f64") for shape in shapes])
    assert "@band" not in generate(region, jit.host_target(), 2).llvm
