"""Lowering may add axes to a tensor of the largest rank."""

import numpy as np
import pytest

import eqsat
from eqsat.ir.building.tensor import region_of
from eqsat.ir.types import MAX_RANK, DType
from programs import assert_identical, module_of, small_integers, tensor

ONES, ZEROS = (1,) * MAX_RANK, (0,) * MAX_RANK


def pooled(x):
    sliding = {"stride": ONES, "base_dilation": ONES, "window_dilation": ONES}
    window = (*ONES[2:], 2, 3)
    return x.op(
        "reduce_window", x.full(0), combiner="add", window=window, low=ZEROS, high=ZEROS, **sliding
    )


PROGRAMS = {
    "split sum": (lambda x: x.op("reduce", x.full(0), axes=(31,), combiner="add"), (1, 65536)),
    "windows": (pooled, (4, 5)),
    "complex": (lambda x: x.convert(DType.complex64) * x.op("complex", x), (2, 3)),
}


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(("function", "last"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_of_the_largest_rank_compiles(function, last, optimize):
    module = module_of(region_of(lambda x: [function(x)], [tensor(*ONES[2:], *last)]))
    arguments = small_integers(module)
    got = eqsat.compile(module, optimize=optimize)(*arguments)
    assert_identical(got, eqsat.interpret(module, *arguments))


def test_the_limit_holds_again_after_a_build():
    eqsat.compile(eqsat.trace(np.negative, np.zeros(ONES)), optimize=False)
    with pytest.raises(eqsat.Error, match="rank 33"):
        tensor(1, *ONES)
