"""One dense layer, `tanh(x @ WEIGHT) + shift`, in each form that `eqsat.compile` takes."""

import numpy as np
import pytest

WEIGHT = (np.arange(128 * 96, dtype=np.float32).reshape(128, 96) % 17 - 8) / 64
MLIR = f"""
!x = tensor<?x128xf32>
!y = tensor<?x96xf32>
func.func @main(%x: !x, %shift: !y) -> !y {{
  %w = stablehlo.constant dense<"0x{WEIGHT.T.tobytes().hex()}"> : tensor<96x128xf32>
  %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<96x128xf32>) -> tensor<128x96xf32>
  %p = stablehlo.dot_general %x, %t, contracting_dims = [1] x [0] : (!x, tensor<128x96xf32>) -> !y
  %h = stablehlo.tanh %p : !y
  %y = stablehlo.add %h, %shift : !y
  return %y : !y
}}
"""


def layer(x, shift):
    return np.tanh(x @ WEIGHT) + shift


def onnx_model(weight=WEIGHT):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        main (float[batch, 128] x, float[batch, 96] shift) => (float[batch, 96] y) {
            p = MatMul(x, w)
            h = Tanh(p)
            y = Add(h, shift)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    return model


def feeds(rows):
    x, shift = np.hsplit(np.random.default_rng(rows).standard_normal((rows, 224), "f"), [128])
    return {"x": x, "shift": shift}


def assert_computes_the_layer(program, rows):
    np.testing.assert_allclose(program(**feeds(rows)), layer(**feeds(rows)), atol=1e-5)
