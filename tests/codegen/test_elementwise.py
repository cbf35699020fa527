import itertools

import numpy as np
import pytest

import eqsat
from eqsat.codegen.elementwise import LOWERINGS
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, TensorType
from eqsat.reference.elementwise import ELEMENTWISE as SEMANTICS
from programs import assert_identical, build, special_values, tensor

APPROXIMATE = {"rsqrt", "cbrt", "exp", "expm1", "log", "log1p", "logistic", "tanh", "sin", "cos"}
APPROXIMATE |= {"tan", "erf", "erfc", "lgamma", "power", "atan2"}


def variants(name, dtype):
    if name == "convert":
        return [{"dtype": other} for other in DType]
    if name == "compare":
        orders = ["partial", "total"] if dtype.is_float else ["partial"]
        return [{"direction": d, "order": order} for d in DIRECTIONS for order in orders]
    return [{}]


def test_every_elementwise_op_has_semantics_and_a_lowering():
    assert ELEMENTWISE == SEMANTICS.keys() == LOWERINGS.keys()


@pytest.mark.parametrize("dtype", DType)
def test_every_op_agrees_with_the_interpreter_on_special_values(dtype):
    triples = itertools.product(special_values(dtype), repeat=3)
    arguments = list(np.array(list(triples), dtype.numpy).T)
    names = []

    def body(builder, *values):
        results = []
        mask = builder.add("compare", values[1], values[2], direction="LT")
        for name in sorted(ELEMENTWISE):
            operands = (mask, *values[:2]) if name == "select" else values[: OPS[name].arity]
            for attributes in variants(name, dtype):
                try:
                    results.append(builder.add(name, *operands, **attributes))
                except eqsat.Error:
                    continue  # not defined on this type
                names.append(name)
        return results

    module = build(body, *[TensorType(arguments[0].shape, dtype)] * 3)
    native = eqsat.compile(module, optimize=False)(*arguments)
    for name, got, want in zip(names, native, eqsat.interpret(module, *arguments), strict=True):
        if dtype.is_float and name in APPROXIMATE:
            close = np.isfinite(want) & (want != 0)
            np.testing.assert_allclose(
                got[close], want[close], 8 * np.finfo(want.dtype).eps, err_msg=name
            )
            got, want = got[~close], want[~close]
        assert_identical(got, want)


@pytest.mark.parametrize(("name", "ulp"), [("exp", 1), ("tanh", 3), ("logistic", 3)])
@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_inline_functions_stay_within_their_ulp_bound(name, ulp, dtype):
    generator, reach = np.random.default_rng(0), 110 if dtype is DType.f32 else 760
    any_bits = generator.integers(0, 256, 200_000 * dtype.bytes, "u1").view(dtype.numpy)
    ranges = [generator.uniform(-limit, limit, 200_000) for limit in (1, 10, reach)]
    x = np.concatenate([any_bits[np.isfinite(any_bits)], *ranges], dtype=dtype.numpy)
    module = build(lambda b, v: b.add(name, v), TensorType(x.shape, dtype))
    # NumPy's own f64 functions may be an ulp off.
    slack = dtype is DType.f64
    np.testing.assert_array_max_ulp(
        eqsat.compile(module)(x), eqsat.interpret(module, x), ulp + slack
    )


def test_a_product_is_rounded_before_the_next_op_reads_it():
    def fusable(b, x, y, z):
        return b.add("add", b.add("multiply", x, y), z)

    x = np.full(16, 1 + 2**-12, np.float32)
    assert not eqsat.compile(build(fusable, *[tensor(16)] * 3))(x, x, -(x * x)).any()
