"""What is wrong, or not handled, is refused at its line."""

import re
from pathlib import Path

import numpy as np
import pytest

import eqsat

TEXT = """#in = affine_map<(d0, d1) -> (d0, d1)>
#out = affine_map<(d0, d1) -> (d0, 0)>
func.func @main(%x: tensor<2x3xf32>, %given: index) -> tensor<?x1xf32> {
  %sizes = arith.constant dense<[2, -1]> : tensor<2xi32>
  %first = tensor.extract_slice %sizes[0] [1] [1] : tensor<2xi32> to tensor<i32>
  %size = tensor.extract %first[] : tensor<i32>
  %rows = arith.index_cast %size : i32 to index
  %start = tensor.empty(%rows) : tensor<?x1xf32>
  %sums = linalg.generic {indexing_maps = [#in, #out], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x3xf32>) outs(%start : tensor<?x1xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    linalg.yield %c : f32
  } -> tensor<?x1xf32>
  return %sums : tensor<?x1xf32>
}"""


def test_constants_determine_open_sizes():
    assert str(eqsat.parse(TEXT).entry.body.result_types) == "(tensor<2x1xf32>,)"


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (
            "[2, -1]",
            "[5, -1]",
            9,
            "%x (tensor<2x3xf32>) is 2, but axis 0 of %start (tensor<5x1xf32>)",
        ),
        ("%sizes[0]", "%sizes[1]", 8, "negative extent"),
        ("%sizes[0]", "%sizes[2]", 5, "positions 2 to 2 are outside axis 0 of %sizes"),
        ("empty(%rows)", "empty(%given)", 8, "depends on the values of the arguments"),
        ("(d0, 0)", "(d0, 1)", 9, "%start (tensor<2x1xf32>) is too small"),
        ("(d0, 0)", "(d0, d1 floordiv 4)", 9, "only constants and distinct loops"),
        ("(d0, 0)", "(d0, d2)", 2, "expected an affine map"),
        ("(d0, 0)", "(d0)", 9, "has 1 result"),
        ('"reduction"', '"window"', 9, "expected parallel or reduction"),
        ("{indexing", "{exotic = 1, indexing", 9, "unsupported attribute 'exotic'"),
        ("arith.addf", "arith.addi", 12, "not defined on f32"),
        ("arith.addf", "math.novel", 12, "math.novel is not supported in the body"),
        ("addf %a, %b", "cmpf odd, %a, %b", 12, "unknown predicate 'odd'"),
        ("%a, %b : f32", "%a, %b upward : f32", 12, "unsupported attribute 'upward'"),
        ("arith.addf %a, %b : f32", "linalg.index 2 : index", 12, "there is no loop 2"),
        ("%b: f32", "%b: f64", 10, "must take (f32, f32)"),
        ("yield %c : f32", "yield %c, %c : f32, f32", 9, "must yield 1 scalar"),
        ("(%start : tensor<?x1xf32>)", "(%start : memref<?x1xf32>)", 9, "linalg on tensors"),
    ],
)
def test_the_error_is_at_its_line(old, new, line, message):
    with pytest.raises(eqsat.Error, match=re.escape(message)) as caught:
        eqsat.parse(TEXT.replace(old, new))
    assert caught.value.location.line == line


def test_damaged_text_never_gives_another_exception():
    head, *functions = Path(__file__).with_name("ops.mlir").read_text().split("\n\n")
    rng, refused = np.random.default_rng(0), 0
    for _ in range(600):
        words = re.findall(r"[%#!]?[\w.]+|\s+|.", str(rng.choice(functions)))
        at = rng.choice([at for at, word in enumerate(words) if word.strip()])
        alike = [word for word in words if word[0].isalpha() == words[at][0].isalpha()]
        words[at] = rng.choice(["", "0", "-1", *rng.choice(alike, 3)])
        try:
            eqsat.parse(f"{head}\n{''.join(words)}")
        except eqsat.Error as error:
            refused += error.location is not None
    assert refused > 400


def test_the_names_of_dialects_in_comments_and_strings_do_not_count():
    text = """// from !torch.vtensor<[2],f32> and linalg.generic
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = stablehlo.abs %x : tensor<2xf32> loc("jnp.linalg.norm")
      %1 = "tensor.empty"() : () -> tensor<2xf32>
      return %1 : tensor<2xf32>
    }"""
    assert "tensor.empty" in str(eqsat.parse(text))
