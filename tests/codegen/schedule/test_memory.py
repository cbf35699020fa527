import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import generate
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.runtime import jit
from programs import assert_identical, module_of, small_integers, tensor

N = 1000


def write(x, update, i):
    return x.op("dynamic_update_slice", update, i)


def read(x, i):
    return x.op("dynamic_slice", i, sizes=(10,))


def test_a_loop_that_only_updates_its_state_keeps_one_copy():
    def fill(x):
        return repeat(N, lambda i, state: [write(state, i.convert(x.dtype).reshape(1), i)], [x])

    region = region_of(fill, [tensor(N)])
    assert generate(region, jit.host_target(), 1).arena_bytes < tensor(N).bytes
    assert_identical(eqsat.compile(module_of(region))(np.zeros(N, "f4")), np.arange(N, dtype="f4"))


@pytest.mark.parametrize(
    "step",
    [
        lambda i, a, b: [write(a, read(a, i), i + 1), b],  # overlapping copy
        lambda i, a, b: [write(a, read(b, i), i), a],  # the old state lives on
        lambda i, a, b: [write(b, read(a, i), i), write(a, read(b, i + 5), i)],  # swapped
        lambda i, a, b: [new := write(a, read(b, i), i + 3), new],
        lambda i, a, b: [write(a, read(b, i), i + 3), b + a],  # read after the update
    ],
)
def test_an_update_never_overwrites_what_is_still_needed(step):
    module = module_of(region_of(lambda a, b: repeat(5, step, [a, b]), [tensor(40)] * 2))
    arguments = small_integers(module)
    before = tuple(x.copy() for x in arguments)
    got = eqsat.compile(module, optimize=False)(*arguments)
    assert_identical(got, eqsat.interpret(module, *before))
    assert_identical(tuple(arguments), before)
