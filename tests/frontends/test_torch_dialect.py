"""The torch dialect, and the linalg that torch-mlir makes of it."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from linalg_programs import assert_gives, needs_torch_mlir, torch_mlir_opt
from scipy.special import softmax

import eqsat

RNG = np.random.default_rng(0)
EXAMPLE = Path(__file__).parents[2] / "examples" / "torch_linear_gelu.mlir"
TO_LINALG = (
    "--pass-pipeline=builtin.module(torchdynamo-export-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def torch_type(x):
    element = {"float32": "f32", "int64": "si64", "uint8": "ui8"}[x.dtype.name]
    return f"!torch.vtensor<{list(x.shape)},{element}>"


def program(op, operands, result):
    """One op. Its arrays are the arguments, and its other operands constants."""
    arguments, lines = [], []

    def define(x):
        if isinstance(x, np.ndarray):
            arguments.append((f"%x{len(arguments)}", torch_type(x), x))
            return arguments[-1][:2]
        if isinstance(x, list):
            names, types = map(", ".join, zip(*map(define, x), strict=True))
            kind = "list<int>" if isinstance(x[0], int) else "list<vtensor>"
            text = f"torch.prim.ListConstruct {names} : ({types}) -> !torch.{kind}"
        else:
            kind = "none" if x is None else type(x).__name__
            text = f"torch.constant.{kind} {'' if x is None else str(x).lower()}"
        lines.append(f"%c{len(lines)} = {text}\n")
        return f"%c{len(lines) - 1}", f"!torch.{kind}"

    names, types = map(", ".join, zip(*map(define, operands), strict=True))
    head, returned = ", ".join(f"{name}: {type}" for name, type, _ in arguments), torch_type(result)
    text = f"""func.func @main({head}) -> {returned} {{
      {"".join(lines)} %r = torch.aten.{op} {names} : {types} -> {returned}
      return %r : {returned}
    }}"""
    return text, [x for *_, x in arguments]


X, W, IMAGE, ROWS = normal(4, 5), normal(5), normal(1, 2, 4, 4), RNG.integers(0, 4, (4, 3))
BATCH, KERNEL = normal(2, 3, 3), normal(3, 2, 2, 2)
TILES = IMAGE.reshape(1, 2, 2, 2, 2, 2)
CASES = {
    "mm": ([X, X.T.copy()], X @ X.T),
    "bmm": ([BATCH, BATCH], BATCH @ BATCH),
    "softmax.int": ([X, 1, None], softmax(X, 1)),
    "layer_norm": (
        [X, [5], W, W, 0.5, False],
        (X - X.mean(1)[:, None]) / np.sqrt(X.var(1) + 0.5)[:, None] * W + W,
    ),
    "argmax": ([X, 1, False], X.argmax(1)),
    "embedding": ([X, ROWS, -1, False, False], X[ROWS]),
    "gather": ([X, 1, ROWS, False], np.take_along_axis(X, ROWS, 1)),
    "constant_pad_nd": ([X, [1, 2], 1.5], np.pad(X, [(0, 0), (1, 2)], constant_values=1.5)),
    "cat": ([[X, -X], 1], np.hstack([X, -X])),
    "convolution": (
        [IMAGE, KERNEL, None, [2, 2], [0, 0], [1, 1], False, [0, 0], 1],
        np.einsum("nchiwj,fcij->nfhw", TILES, KERNEL),
    ),
    "max_pool2d": ([IMAGE, [2, 2], [2, 2], [0, 0], [1, 1], False], TILES.max((3, 5))),
    # Only the linalg backend has this one.
    "reflection_pad1d": ([X, [2, 1]], np.pad(X, [(0, 0), (2, 1)], "reflect")),
}


@needs_torch_mlir
@pytest.mark.parametrize("op", CASES)
def test_an_op_and_its_linalg_agree_with_numpy(op):
    operands, want = CASES[op]
    text, arrays = program(op, operands, want)
    assert_gives(text, arrays, want)
    assert_gives(torch_mlir_opt(text, TO_LINALG), arrays, want, native=True)


@needs_torch_mlir
def test_unsigned_tensors_stay_unsigned():
    x = np.uint8([200, 3])
    text, arrays = program("mul.Tensor", [x, x], x)
    assert eqsat.interpret(eqsat.parse(text), *arrays).dtype == np.uint8


@needs_torch_mlir
def test_open_sizes_are_bound_by_position():
    text = program("softmax.int", [X, 0, None], X)[0].replace("[4, 5]", "[?, 5]")
    assert_gives(eqsat.parse(text, shapes=[(4, 5)]), [X], softmax(X, 0))
    with pytest.raises(eqsat.Error, match="give its sizes"):
        eqsat.parse(text)


@needs_torch_mlir
def test_errors_of_torch_mlir_point_into_the_file():
    with pytest.raises(eqsat.Error, match=r"<string>:2:.* torch-mlir: .*torch\.aten\.novel"):
        eqsat.parse(program("novel", [X], X)[0])


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(eqsat.Error, match=r"pip install 'eqsat\[torch\]'"):
        eqsat.load(EXAMPLE)


@needs_torch_mlir
def test_the_example():
    x, w = normal(8, 16), normal(4, 16)
    y = x.astype("f8") @ w.T
    want = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
    np.testing.assert_allclose(eqsat.compile(eqsat.load(EXAMPLE))(x, w), want, atol=1e-5)
