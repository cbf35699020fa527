"""These tests need PyTorch, which `make torch-check` installs."""

import pytest


@pytest.fixture
def torch():
    """Imported late, so that collecting the other tests does not pay for it."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    yield torch
    torch.compiler.reset()


@pytest.fixture
def left(caplog):
    """Gives the lines that name what was left to PyTorch so far."""
    return lambda: [r.getMessage() for r in caplog.records if r.name == "eqsat.torch"]


@pytest.fixture
def builds(monkeypatch):
    """The modules that were built so far."""
    from eqsat.compiled import stages

    modules, built = [], stages.built
    monkeypatch.setattr(stages, "built", lambda m, *rest: modules.append(m) or built(m, *rest))
    return modules
