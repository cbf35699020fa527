"""`eqsat.from_torch`, and what the other functions say to PyTorch's objects."""

import importlib.util
import re

import numpy as np
import pytest

import eqsat


@pytest.fixture
def model(torch):
    return torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.GELU(), torch.nn.LayerNorm(6))


def test_the_module_has_a_copy_of_the_weights(torch, model):
    module = eqsat.from_torch(model, x := torch.randn(3, 4))
    want = model(x).detach()
    model[0].weight.data.zero_()
    printed = eqsat.parse(str(eqsat.optimize(module).module))
    for got in eqsat.compile(module)(input=x.numpy()), eqsat.interpret(printed, x.numpy()):
        np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_interpolation(torch, mode):
    model, x = torch.nn.Upsample(scale_factor=2, mode=mode), torch.randn(1, 2, 5, 4)
    got = eqsat.interpret(eqsat.from_torch(model, x), x.numpy())
    np.testing.assert_allclose(got, model(x), atol=1e-5)


def test_examples_bind_the_sizes_of_an_exported_program(torch, model, tmp_path):
    open_rows = [{0: torch.export.Dim("rows")}]
    program = torch.export.export(model, (torch.randn(3, 4),), dynamic_shapes=open_rows)
    torch.export.save(program, path := tmp_path / "model.pt2")
    line = f"eqsat.from_torch(torch.export.load({str(path)!r}))"
    for read in eqsat.load, eqsat.compile:
        with pytest.raises(eqsat.Error, match=re.escape(line)):
            read(path)
    assert eval(line).entry.body.parameters[0].shape == (3, 4)
    got = eqsat.interpret(eqsat.from_torch(program, x := torch.randn(5, 4)), x.numpy())
    np.testing.assert_allclose(got, model(x).detach(), atol=1e-5)
    with pytest.raises(eqsat.Error, match="cannot export the model with these examples"):
        eqsat.from_torch(program, torch.randn(5, 7))
    with pytest.raises(eqsat.Error, match=r"eqsat\.from_torch\(program\)"):
        eqsat.compile(program)


def test_what_a_module_cannot_hold_is_named(torch):
    with pytest.raises(eqsat.Error, match=r"writes to .*model\.eval\(\)"):
        eqsat.from_torch(torch.nn.BatchNorm1d(4), torch.randn(3, 4))
    with pytest.raises(eqsat.Error, match=r"cannot translate aten\.native_dropout"):
        eqsat.from_torch(torch.nn.Dropout(), torch.randn(3, 4))
    with pytest.raises(eqsat.Error, match=r"expected a torch\.nn\.Module .* got str"):
        eqsat.from_torch("model.pt2")


@pytest.mark.parametrize("name", ["compare", "compile", "jit", "load", "optimize", "trace"])
def test_the_wrong_function_gives_the_line_to_write(model, name):
    with pytest.raises(eqsat.Error, match=r'torch\.compile\(model, backend="eqsat"\).*from_torch'):
        getattr(eqsat, name)(model)


def test_a_missing_pytorch_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(eqsat.Error, match="pip install torch"):
        eqsat.from_torch(None)
