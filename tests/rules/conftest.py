import numpy as np
import pytest

import eqsat
from eqsat.ir.building.tensor import region_of
from programs import assert_identical, build, module_of, small_integers, tensor


@pytest.fixture(scope="session")
def optimized():
    """Builds and optimizes a program, and checks that its results are the same to the bit."""

    def optimize(body, *types):
        module = build(body, *types)
        better, arguments = eqsat.optimize(module).module, small_integers(module)
        assert_identical(eqsat.interpret(better, *arguments), eqsat.interpret(module, *arguments))
        return better

    return optimize


@pytest.fixture(scope="session")
def traced():
    """The same for a function of f64 `Tensor`s with these shapes. Gives the whole result."""

    def optimize(function, *shapes, fast_math=True):
        types = [tensor(*shape, dtype="f64") for shape in shapes]
        module = module_of(region_of(lambda *xs: [function(*xs)], types))
        result = eqsat.optimize(module, fast_math=fast_math)
        generator = np.random.default_rng(0)
        arguments = [np.asarray(generator.uniform(-1, 1, shape)) for shape in shapes]
        got, want = (eqsat.interpret(each, *arguments) for each in (result.module, module))
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-9, equal_nan=False)
        assert result.report.stop_reason == "saturated"
        return result

    return optimize
