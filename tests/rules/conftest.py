import pytest

import eqsat
from programs import assert_identical, build, small_integers


@pytest.fixture(scope="session")
def optimized():
    """Builds and optimizes a program, and checks that its results are the same to the bit."""

    def optimize(body, *types):
        module = build(body, *types)
        better, arguments = eqsat.optimize(module).module, small_integers(module)
        assert_identical(eqsat.interpret(better, *arguments), eqsat.interpret(module, *arguments))
        return better

    return optimize
