"""The short cuts for common ops give what the grammar and the ops' own readers give."""

import random
import re
from pathlib import Path

import pytest

import eqsat
from eqsat.mlir.syntax import lexer

PROGRAM = """func.func @main(%x: tensor<2x2xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %c = stablehlo.constant dense<-1.5e+00> : tensor<f32>
  %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<f32>) -> tensor<2x2xf32>
  %1 = stablehlo.subtract %x, %x : tensor<2x2xf32> loc(#loc1)
  %2 = stablehlo.subtract %1, %y : tensor<2x2xf32>
  %3 = stablehlo.subtract %0, %2 : tensor<2x2xf32>
  %4 = stablehlo.transpose %3, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %5 = stablehlo.transpose %4, dims = [0, 1] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %6 = stablehlo.dot_general %5, %y, contracting_dims = [1] x [0], precision = [DEFAULT, HIGH] \
: (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %7 = stablehlo.concatenate %6, dim = 0 : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %7 : tensor<2x2xf32>
}
"""


def outcome(text):
    try:
        return str(eqsat.parse(text))
    except eqsat.Error as error:
        return str(error)


def damaged(seed):
    rng = random.Random(seed)
    words = re.split(r"([%\w.]+|.)", PROGRAM)[1::2]
    at = rng.choice(list(re.finditer(r"[%\w.]+|.", PROGRAM)))
    return PROGRAM[: at.start()] + rng.choice(["", *words]) + PROGRAM[at.end() :]


def test_the_short_cut_takes_every_op_of_the_example():
    assert len(lexer.ONE_LINE.findall(PROGRAM)) == 9
    assert outcome(PROGRAM).startswith("module")


@pytest.mark.parametrize(
    "texts",
    [
        [PROGRAM, *map(damaged, range(400))],
        [path.read_text() for path in sorted(Path(__file__).parents[1].glob("samples/*.mlir"))],
    ],
    ids=["damaged", "samples"],
)
def test_programs_and_errors_are_the_same_without_it(texts, monkeypatch):
    expected = list(map(outcome, texts))
    monkeypatch.setattr(lexer, "ONE_LINE", re.compile("(?!)"))
    assert texts
    assert list(map(outcome, texts)) == expected
