"""The `callback` op, in native code and in the interpreter."""

from functools import partial

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.ir.ops.callback import Callback, callbacks_bound
from eqsat.ir.types import DType, TensorType
from eqsat.reference.interpreter import run_region

VECTOR = TensorType((3,), DType.f32)
X = np.float32([1, 2, 3])


def trip(_, x):
    x.results("callback", slot=0, results=())
    return [x.op("callback", x + 1, slot=1, results=(VECTOR,))]


REGION = region_of(lambda x: repeat(2, trip, [x]), [VECTOR])


def bound(observe, combine):
    combining = Callback(lambda x, y: [combine(x, y)], (VECTOR, VECTOR), (VECTOR,))
    return callbacks_bound({0: Callback(lambda x: observe(x) or [], (VECTOR,), ()), 1: combining})


@pytest.fixture(params=["native", "interpreter"])
def run(request):
    if request.param == "native":
        return compile_region(REGION)
    return lambda x: run_region(REGION, [x])[0]


def test_each_run_calls_the_functions_that_are_bound_for_it(run):
    for combine in (np.add, np.multiply):
        seen, once = [], combine(X, X + 1)
        with bound(seen.append, combine):
            np.testing.assert_array_equal(run(X), combine(once, once + 1))
        np.testing.assert_array_equal(seen, [X, once])


def test_an_exception_ends_the_run(run):
    seen = []
    with bound(seen.append, partial(np.add, dtype="no such type")), pytest.raises(TypeError):
        run(X)
    assert len(seen) == 1


def test_a_slot_without_a_function_is_an_error(run):
    with pytest.raises(eqsat.Error, match="Python callback"):
        run(X)
