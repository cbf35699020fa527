"""Scatters that threads share still apply the updates of each element in order."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import build
from eqsat.ir.building.tensor import region_of
from eqsat.runtime import jit
from eqsat.runtime.executable import Executable
from programs import assert_identical, module_of, tensor

NONE = (), ()
# The shapes of the operand, the indices and the updates; window, collapsed, batch and index_map.
FORMS = {
    "rows": ((50, 37), (2000, 1), (2000, 37), (1,), (0,), NONE, (0,)),
    "cells": ((5, 31, 40), (2000, 2), (2000, 33), (1,), (0, 1), NONE, (0, 1)),
    "shifted_rows": ((31, 45), (2000, 2), (2000, 40), (1,), (0,), NONE, (1, 0)),
    "columns": ((37, 50), (2000, 1), (37, 2000), (0,), (1,), NONE, (1,)),
    "batch": ((7, 300), (7, 9000, 1), (7, 9000), (), (1,), ((0,), (0,)), (1,)),
    "histogram": ((300,), (70_001, 1), (70_001,), (), (0,), NONE, (0,)),
}


@pytest.mark.parametrize(
    ("form", "combiner", "dtype"),
    [(form, how, "f32") for form in list(FORMS)[:-1] for how in ("add", "replace")]
    + [("histogram", "add", "i32"), ("histogram", "maximum", "f32"), ("rows", "xor", "ui8")],
)
def test_threads_give_the_bits_of_the_interpreter(form, combiner, dtype):
    shapes, numbers = FORMS[form][:3], FORMS[form][3:]
    attributes = dict(zip(("window", "collapsed", "batch", "index_map"), numbers, strict=True))
    attributes |= {"index_axis": len(shapes[1]) - 1, "combiner": combiner}
    types = [tensor(*s, dtype=d) for s, d in zip(shapes, (dtype, "i32", dtype), strict=True)]
    region = region_of(lambda x, *others: [x.op("scatter", *others, **attributes)], types)
    generator = np.random.default_rng(0)
    x, updates = (generator.uniform(0, 99, t.shape).astype(t.dtype.numpy) for t in types[::2])
    indices = generator.integers(-3, max(shapes[0]) + 3, shapes[1], "i4")
    binary = build(region, jit.host_target(), 3)
    assert binary.threads == 3
    want = eqsat.interpret(module_of(region), x, indices, updates)
    assert_identical(Executable(binary)(x, indices, updates), want)
