from functools import partial

import pytest

import eqsat


@pytest.fixture(params=["native", "xla"])
def jit(request):
    return partial(eqsat.jit, backend=request.param)
