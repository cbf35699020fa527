import itertools

import ml_dtypes
import numpy as np
import pytest

import eqsat
from eqsat.codegen.math.elementwise import LOWERINGS
from eqsat.codegen.pipeline import compile_region
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, Kind, TensorType
from eqsat.reference.elementwise import ELEMENTWISE as SEMANTICS
from eqsat.reference.formats import widened
from eqsat.reference.special import SPECIAL
from eqsat.runtime import jit
from eqsat.runtime.target import Target
from programs import assert_identical, build, special_values, tensor

APPROXIMATE = {
    "rsqrt",
    "cbrt",
    "exp",
    "exp2",
    "expm1",
    "log2",
    "log",
    "log1p",
    "logistic",
    "power",
    "atan2",
    *SPECIAL,
}
APPROXIMATE |= {
    f"{a}{name}{h}" for name in ("sin", "cos", "tan") for a in ("", "a") for h in ("", "h")
}


def variants(name, dtype):
    if name == "convert":
        return [{"dtype": other} for other in DType]
    if name == "compare":
        orders = ["partial", "total"] if dtype.is_float else ["partial"]
        return [{"direction": d, "order": order} for d in DIRECTIONS for order in orders]
    if name == "bitcast":
        return [{"dtype": other} for other in DType]
    if name == "reduce_precision":
        formats = itertools.product([1, 4, 5, 8, 12], [0, 2, 10, 60])
        return [{"exponent_bits": e, "mantissa_bits": m} for e, m in formats]
    return [{}]


def test_every_elementwise_op_has_semantics_and_a_lowering():
    internal = "complex_function", "word_of", "widen_pair"
    assert ELEMENTWISE == SEMANTICS.keys() == LOWERINGS.keys() ^ {"complex", *internal}


@pytest.mark.parametrize("dtype", DType)
def test_every_op_agrees_with_the_interpreter_on_special_values(dtype):
    values = np.array(special_values(dtype), dtype.numpy)
    arguments = [grid.ravel() for grid in np.meshgrid(values, values, values[::3])]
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
        if dtype.kind in Kind.INEXACT and name in APPROXIMATE | (
            {"abs", "sign", "sqrt"} if dtype.is_complex else set()
        ):
            close = np.isfinite(want) & (want != 0)
            limits = ml_dtypes.finfo(dtype.numpy)
            relative, absolute = 8 * float(limits.eps), float(limits.smallest_subnormal)
            # Sums that cancel, so in f64 their bound is one on the terms.
            cancels = dtype is DType.f64 and name in ("digamma", "polygamma", "zeta")
            tolerances = relative, relative if cancels else absolute
            np.testing.assert_allclose(
                widened(got[close]), widened(want[close]), *tolerances, err_msg=name
            )
            got, want = got[~close], want[~close]
        assert_identical(got, want, name)


def test_a_product_is_rounded_before_the_next_op_reads_it():
    def fusable(b, x, y, z):
        return b.add("add", b.add("multiply", x, y), z)

    x = np.full(16, 1 + 2**-12, np.float32)
    assert not eqsat.compile(build(fusable, *[tensor(16)] * 3))(x, x, -(x * x)).any()


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("half", [DType.f16, DType.bf16])
def test_halves_convert_exactly_and_round_once(half, portable):
    every = np.arange(1 << 16, dtype="u2").view(half.numpy)
    with np.errstate(invalid="ignore"):
        exact = every.astype("f8")
    lower, upper = exact[:-1], exact[1:]
    keep = np.isfinite(lower) & np.isfinite(upper)
    ties = (lower[keep] + upper[keep]) / 2
    beyond = ties * (1 + 2**-40)  # a detour through f32 would take these for ties
    even = np.where(np.flatnonzero(keep) % 2, upper[keep], lower[keep])

    def body(b, x, *doubles):
        return [
            b.add("convert", x, dtype=DType.f64),
            *(b.add("convert", y, dtype=half) for y in doubles),
        ]

    module = build(body, TensorType(every.shape, half), *[TensorType(ties.shape, DType.f64)] * 2)
    host = jit.host_target()
    target = Target(host.triple, "x86-64", "") if portable and host.is_x86 else host
    want = exact, even.astype(half.numpy), upper[keep].astype(half.numpy)
    assert_identical(eqsat.interpret(module, every, ties, beyond), want)
    assert_identical(compile_region(module.entry.body, 1, target)(every, ties, beyond), want)
