"""The formulas for scalars, with their axioms, admit what the interpreter computes."""

import math
from random import Random

import numpy as np
import pytest
import z3

from eqsat.errors import Error
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, TensorType
from eqsat.proving.scalars.encoding import Encoding
from eqsat.proving.scalars.formulas import parts
from eqsat.proving.scalars.integers import least
from eqsat.proving.symbolic.solver import Obstacle, Solver
from eqsat.proving.symbolic.terms import most
from eqsat.reference.interpreter import evaluate

SPECIAL = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 0.5, -2.5, 3.0, 6e-8, 65504.0, 1e30]
PLAIN = [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 2.0]
MODES = {
    "circuits": (False, False, True),
    "unknown functions": (False, False, False),
    "numbers": (False, True, False),
    "reals": (True, False, False),
}


@pytest.fixture(scope="module")
def solver():
    return Solver()


def value(dtype, rng, is_real):
    if dtype.is_complex:
        number = complex(*(value(dtype.real, rng, is_real) for _ in range(2)))
    elif dtype.is_float:
        number = rng.choice(PLAIN if is_real else [*SPECIAL, rng.uniform(-300, 300)])
    else:
        low, high = least(dtype), most(dtype)
        number = rng.choice([0, 1, max(low, -1), low, high, min(high, 7), rng.randint(low, high)])
    with np.errstate(all="ignore"):
        return np.asarray(number).astype(dtype.numpy)


def instance(op, rng, dtypes):
    while True:
        types = [TensorType((), rng.choice(dtypes))] * OPS[op].arity
        types[0] = TensorType((), DType.i1) if op == "select" else types[0]
        attrs = {
            "compare": {
                "direction": rng.choice(DIRECTIONS),
                "order": rng.choice(["partial", "total"]),
            },
            "reduce_precision": {"exponent_bits": 4, "mantissa_bits": 3},
            **{name: {"dtype": rng.choice(list(DType))} for name in ("convert", "bitcast")},
        }.get(op, {})
        try:
            return types, attrs, OPS[op].result_type(types, attrs).dtype
        except Error:
            continue


@pytest.mark.parametrize("op", sorted(ELEMENTWISE))
def test_the_interpreters_result_satisfies_the_formulas(op, solver):
    rng, check = Random(op), z3.SimpleSolver(ctx=solver.context)
    is_general = op in ("convert", "compare", "add", "multiply", "divide", "remainder", "maximum")
    for (is_real, *flags), _ in zip(list(MODES.values()) * 99, range(160 if is_general else 32)):  # noqa: B905
        dtypes = [t for t in DType if not (is_real and t.is_half)]
        types, attrs, dtype = instance(op, rng, dtypes)
        arrays = [value(type.dtype, rng, is_real) for type in types]
        with np.errstate(all="ignore"):
            expected = np.asarray(evaluate(op, arrays, attrs)).item()
        encoding = Encoding(solver, is_real, *flags)
        xs = [encoding.number(x.item(), t.dtype) for x, t in zip(arrays, types, strict=True)]
        try:
            result = encoding.applied(op, tuple(attrs.values()), types[-1].dtype, dtype, xs)
            wanted = encoding.number(expected, dtype)
        except Obstacle:
            assert is_real
            continue
        shows_nan = (op == "bitcast" or attrs.get("order") == "total") and np.isnan(arrays).any()
        if result is None or shows_nan:
            continue
        if is_real:
            encoding.floats.finish()
        is_rounded = is_real and dtype.real.is_float
        agree = [
            z3.Abs(a - b) <= 1e-2 * (1 + z3.Abs(b)) if is_rounded else a == b
            for a, b in zip(parts([result]), parts([wanted]), strict=True)
        ]
        formula = z3.simplify(z3.And(agree + encoding.formulas.facts))
        assert z3.is_true(formula) or check.check(formula) == z3.sat, (types, attrs, arrays, flags)
