import numpy as np
import pytest

import eqsat
from eqsat.cli import main
from programs import assert_identical


@pytest.mark.parametrize(
    ("rows", "columns", "shapes"),
    [(2, 3, [(2, 3), (3,)]), (4, 2, {0: (4, 2), "bias": [2]}), (3, 5, {"%x": (3, 5), 1: (5,)})],
)
def test_bound_sizes_make_every_op_static(samples, rows, columns, shapes):
    module = eqsat.parse(samples["dynamic"], shapes=shapes)
    x = np.arange(1, rows * columns + 1, dtype=np.float32).reshape(rows, columns)
    bias = np.arange(columns, dtype=np.float32) * 10
    want = (
        (x + bias).ravel(),
        np.tile(bias + columns * np.arange(columns, dtype=np.float32), (rows, 1)),
        np.pad(x[1:, 1:], (1, 0)),
        x[[1, 0], :2],
        (x + np.pad(x, ((0, 0), (1, 0)))[:, :-1])[:, None],
    )
    assert_identical(eqsat.interpret(module, x, bias), want)
    assert "?" not in str(module) and "dynamic" not in str(module)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": [(2, 3)]}, r"argument 1 \(%bias\) has the dynamic shape .* --shape 1="),
        ({"shapes": [(2,), (3,)]}, r"argument 0 \(%x\) is a .* cannot have the shape \[2\]"),
        ({"shapes": [(2, 3), (4,)]}, r"cannot broadcast \[2, 3\] with \[4\]"),
        ({"shapes": [(0, 3), (3,)]}, "x has no rows"),
        ({"shapes": [(2, 3), (3,), (1,)]}, "argument 2, which the program lacks"),
        ({"shapes": {0: (2, 3), "x": (3, 3)}}, "is given the shapes"),
        ({"shapes": [(2, -1)]}, "must be integers from 0 up"),
        ({"shapes": "2x3"}, "must be a list or a dict"),
        ({"shapes": [(2, 3), (3,)], "dims": {"b": 2}}, "no dimension named 'b'"),
    ],
)
def test_wrong_or_missing_sizes_are_explained(samples, options, message):
    with pytest.raises(eqsat.Error, match=message):
        eqsat.parse(samples["dynamic"], **options)


def test_a_size_that_is_data_is_refused():
    with pytest.raises(eqsat.Error, match="depends on the values of the arguments"):
        eqsat.parse("""func.func @main(%n: tensor<1xi32>) -> tensor<?xf32> {
          %0 = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
          return %0 : tensor<?xf32>
        }""")


def test_ops_that_pass_through_get_the_bound_sizes():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = stablehlo.custom_call @Sharding(%x) : (tensor<?xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    assert "(tensor<7xf32>) -> tensor<7xf32>\n" in str(eqsat.parse(text, shapes=[(7,)]))
    with pytest.raises(eqsat.Error, match="cannot be worked out"):
        eqsat.parse(text.replace("Sharding", "unique"), shapes=[(7,)])


def test_the_command_takes_shapes(samples, tmp_path, capsys):
    (path := tmp_path / "dynamic.mlir").write_text(samples["dynamic"])
    assert main(["opt", str(path), "--shape", "0=2x3", "--shape", "bias=3"]) == 0
    assert "@main(%arg0: tensor<2x3xf32>, %arg1: tensor<3xf32>)" in capsys.readouterr().out
