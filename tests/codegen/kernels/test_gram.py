"""A product of a matrix with its own transpose computes one triangle, and mirrors it."""

from itertools import cycle

import numpy as np
import pytest

import eqsat
from eqsat.codegen.kernels.gemm import epilogue

# A function, the shapes of its arguments, and whether it is a Gram matrix.
# In f32 with AVX-512, mirroring starts at an order of 576.
CASES = {
    "rows": (lambda x: x @ x.T, [(301, 40)], True),
    "columns": (lambda x: x.T @ x, [(700, 581)], True),
    "two_blocks_of_rows": (lambda x: x @ x.T, [(620, 33)], True),
    "batch": (lambda x: x @ x.mT, [(2, 290, 35)], True),
    "view": (lambda x: x[1:, ::2] @ x[1:, ::2].T, [(590, 80)], True),
    "uneven_epilogue": (lambda x, c, v: (x @ x.T + c) * v, [(295, 64), (295, 295), (295,)], True),
    "other_rows": (lambda x: x[1:] @ x[:-1].T, [(301, 40)], False),
    "square": (lambda x: x @ x, [(290, 290)], False),
}
SETTINGS = cycle([(np.float64, 1), (np.float32, 3), (np.float64, 2)])


@pytest.mark.parametrize(("name", "setting"), list(zip(CASES, SETTINGS, strict=False)))
def test_gives_the_whole_product(name, setting, monkeypatch):
    dtype, threads = setting
    function, shapes, is_gram = CASES[name]
    mirrors, mirror = [], epilogue._Epilogue.mirror
    monkeypatch.setattr(epilogue._Epilogue, "mirror", lambda *xs: mirrors.append(mirror(*xs)))
    generator = np.random.default_rng(0)
    arguments = [generator.integers(-4, 5, shape).astype(dtype) for shape in shapes]
    program = eqsat.compile(eqsat.trace(function, *arguments), threads=threads, cache=False)
    np.testing.assert_array_equal(program(*arguments), function(*arguments))
    assert bool(mirrors) == is_gram
