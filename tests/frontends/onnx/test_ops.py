"""Each op agrees with onnx's reference evaluator."""

import re
from pathlib import Path

import numpy as np
import pytest

import eqsat
from eqsat.ir.types import DType

ROOT = Path(__file__).parents[3]
RNG = np.random.default_rng(0)


def f(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def u8(*shape):
    return RNG.integers(0, 256, shape).astype(np.uint8)


def i(*values):
    return np.array(values, np.int64)


def positive(*shape):
    return abs(f(*shape)) + 0.5


def unit(*shape):
    return np.tanh(f(*shape))


S, Z = np.float32(0.05), np.uint8(120)
WINDOW = "kernel_shape = [3, 2], strides = [2, 3]"
UNARY = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Identity IsInf IsNaN Neg
    Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Tan Tanh LeakyRelu Softmax LogSoftmax
    Hardmax Flatten Transpose Shape Size Dropout GlobalAveragePool GlobalMaxPool ArgMax ArgMin
    Trilu Gelu Elu Selu Mish HardSwish"""
BINARY = "Add Sub Mul Div Max Min Equal Less LessOrEqual Greater GreaterOrEqual PRelu"
REDUCTIONS = "Sum Max Min Prod Mean SumSquare L1 L2 LogSum LogSumExp"

# The op with its attributes, then its inputs. A leading number counts its outputs.
CASES = [
    *((op, unit(2, 3, 4, 2)) for op in UNARY.split()),
    *((op, positive(5) + 1) for op in ("Sqrt", "Log", "Acosh")),
    *((op, f(2, 3), f(3)) for op in BINARY.split()),
    *((op, f(2, 1) > 0, f(5) > 0) for op in ("And", "Or", "Xor")),
    *((f"Bitwise{op}", u8(2, 1), u8(5)) for op in ("And", "Or", "Xor")),
    *((f"Reduce{op}", positive(2, 3, 4), i(-1, 0)) for op in REDUCTIONS.split()),
    ("ReduceSum <keepdims = 0>", f(2, 3)),
    ("ReduceSumSquare <noop_with_empty_axes = 1>", f(2, 3)),
    ("Sum", f(3), f(2, 1), f(1)),
    ("Mean", f(2, 3), f(2, 1), f(1)),
    ("Pow", f(4), i(3)),
    ("Pow", i(2, 3), np.float32(2)),
    ("Mod", i(-7, 7, -6, 7), i(3, -3, 3, 3)),
    ("Mod <fmod = 1>", f(5), f(5)),
    ('BitShift <direction = "RIGHT">', u8(4), np.uint8(3)),
    ("Clip", f(9), None, np.float32(0.2)),
    ("Where", f(3, 1) > 0, f(4), f(3, 4)),
    ("Cast <to = 6>", 9 * f(5)),
    ("Cast <to = 9>", np.float32([0, 0.2, -1])),
    ("Range", np.int64(10), np.int64(3), np.int64(-3)),
    ("Range", np.float32(1), np.float32(2), np.float32(0.3)),
    ("ConstantOfShape <value = int32[1] {7}>", i(2, 3)),
    ("EyeLike <k = 1>", f(3, 4)),
    ("Reshape", f(2, 3, 4), i(0, -1, 2)),
    ("Squeeze", f(1, 3, 1), i(-1)),
    ("Unsqueeze", f(2, 3), i(-1, 0)),
    ("Expand", f(3, 1), i(2, 1, 4)),
    ("Tile", f(2, 3), i(2, 3)),
    ("Concat <axis = -1>", f(2, 1), f(2, 3)),
    ("3 Split <num_outputs = 3>", f(7)),
    ("2 Split <axis = 1>", f(2, 5), i(1, 4)),
    ("Slice", f(6, 7), i(-1, 1), i(-(2**63), 2**62), i(1, 0), i(-3, 2)),
    *((f'Pad <mode = "{m}">', f(3, 4), i(1, 0, 2, 3)) for m in ("edge", "reflect", "wrap")),
    ("Pad", f(3, 4), i(1, 2), S, i(-1)),
    ('DepthToSpace <blocksize = 2, mode = "CRD">', f(1, 8, 2, 3)),
    ("SpaceToDepth <blocksize = 2>", f(1, 2, 4, 6)),
    ("Gather <axis = 1>", f(2, 5, 3), i([4, -1], [0, -5])),
    ("Gather", f(4, 3), np.int64(-2)),
    ("GatherElements <axis = 1>", f(2, 3), i([-1, 0], [1, 1])),
    ("GatherND <batch_dims = 1>", f(2, 3, 4), i([-1], [1])),
    ('ScatterElements <reduction = "add">', f(3, 3), i([1, -1], [1, 0]), f(2, 2)),
    ("ScatterND", f(4, 3), i([-1], [1]), f(2, 3)),
    ("OneHot <axis = 0>", i(0, -1, 2), np.int64(4), f(2)),
    ("Trilu <upper = 0>", f(2, 3, 4), np.int64(-1)),
    ("ReverseSequence", f(4, 2, 3), i(3, 1)),
    ("ArgMax <select_last_index = 1, keepdims = 0>", i(1, 3, 3, 2)),
    ("2 TopK <axis = 0, largest = 0>", f(5, 2), i(3)),
    ("CumSum <exclusive = 1, reverse = 1>", f(3, 4), np.int64(1)),
    ("3 LayerNormalization <axis = 1>", f(2, 3, 4), f(3, 4), f(4)),
    ("InstanceNormalization", f(2, 3, 4), f(3), f(3)),
    ("GroupNormalization <num_groups = 2>", f(2, 4, 3), f(4), f(4)),
    ("3 BatchNormalization <training_mode = 1>", f(2, 3, 4), f(3), f(3), f(3), positive(3)),
    ("LpNormalization <axis = 0>", f(3, 4)),
    ("LRN <size = 2, alpha = 0.5>", f(3, 3, 2, 2)),
    ("MatMul", f(2, 1, 3, 4), f(5, 4, 2)),
    ("MatMul", f(4), f(2, 4, 3)),
    ("Det", f(2, 3, 3)),
    ("Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0>", f(3, 2), f(4, 3), f(4)),
    ('Einsum <equation = "ij,jk,jl->ikl">', f(2, 3), f(3, 4), f(3, 2)),
    (
        "Conv <group = 2, pads = [1, 0, 2, 1], dilations = [2, 1]>",
        f(2, 4, 5, 5),
        f(6, 2, 2, 3),
        f(6),
    ),
    ('Conv <auto_pad = "SAME_LOWER", strides = [2]>', f(1, 2, 6), f(3, 2, 3)),
    ("ConvTranspose <strides = [2], pads = [1, 0], output_padding = [1]>", f(1, 2, 4), f(2, 3, 3)),
    (f"MaxPool <{WINDOW}, ceil_mode = 1>", f(1, 2, 6, 7)),
    (f"2 MaxPool <{WINDOW}>", f(1, 1, 6, 7)),
    (f"AveragePool <{WINDOW}, pads = [1, 1, 1, 0]>", f(1, 2, 6, 7)),
    (f"AveragePool <{WINDOW}, pads = [1, 1, 1, 0], count_include_pad = 1>", f(1, 2, 6, 7)),
    (f"LpPool <{WINDOW}, p = 3>", f(1, 2, 6, 7)),
    ("Resize", f(1, 3, 4), None, np.float32([1, 2, 1.5])),
    ('Resize <mode = "linear", antialias = 1>', f(9, 4), None, None, i(4, 7)),
    ('Resize <mode = "cubic", exclude_outside = 1>', f(5, 4), None, None, i(8, 3)),
    ("Resize", f(1, 2), None, np.float32([0.5, 2])),
    ("AffineGrid", f(2, 2, 3), i(2, 1, 3, 4)),
    ("AffineGrid <align_corners = 1>", f(2, 3, 4), i(2, 1, 2, 3, 4)),
    ("MeanVarianceNormalization <axes = [-1, 0]>", f(2, 3, 4)),
    ("Dropout", f(3), np.float32(0), np.array(True)),
    ("NonZero", f(3, 4) > 0),
    ("Compress <axis = -1>", f(2, 4), np.array([True, False, True])),
    ("Compress", f(2, 4), np.zeros(3, bool)),
    ("4 Unique <axis = 1>", i([2, 1, 2], [0, 5, 0])),
    ("4 Unique", np.float32([[3, 1], [-2, 3]])),
    ("QuantizeLinear", 5 * f(2, 3), positive(3) / 50, u8(3)),
    ("DequantizeLinear <block_size = 2>", u8(2, 4), positive(2, 2), u8(2, 2)),
    ("3 DynamicQuantizeLinear", np.float32([0.3, -1.2, 2.5, 0.7])),
    ("3 DynamicQuantizeLinear", np.float32([-0.3, -1.2])),
    ('Resize <mode = "cubic">', np.uint8([0, 255, 255, 3, 90]), None, None, i(13)),
    ("MatMulInteger", u8(2, 3), u8(3, 4), Z, u8(4)),
    ("ConvInteger", u8(1, 2, 4, 4), u8(3, 2, 2, 2), Z),
    ("QLinearMatMul", u8(2, 3), S, Z, u8(3, 4), S, Z, 9 * S, Z),
    ("QLinearConv", u8(1, 2, 3, 3), S, Z, u8(2, 2, 2, 2), S, Z, 9 * S, Z),
    ("2 RNN <hidden_size = 3>", f(4, 2, 5), f(1, 3, 5), f(1, 3, 3), f(1, 6)),
    (
        "2 GRU <hidden_size = 2, linear_before_reset = 1>",
        f(4, 3, 5),
        f(1, 6, 5),
        f(1, 6, 2),
        f(1, 12),
    ),
    ('2 LSTM <hidden_size = 2, direction = "bidirectional">', f(4, 3, 5), f(2, 8, 5), f(2, 8, 2)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_op_agrees_with_the_reference(case, onnx, parse, load):
    from onnx.reference import ReferenceEvaluator

    text, *inputs = case
    count, op = re.fullmatch(r"(\d?) ?(.*)", text).groups()
    outputs = [f"y{index}" for index in range(int(count or 1))]
    names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    model = parse("() => () {}")
    node = onnx.parser.parse_node(f"y = {op} ()")
    node.input[:], node.output[:] = names, outputs
    model.graph.node.append(node)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    for name, x in zip(names, inputs, strict=True):
        if name:
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(x), name))
    wanted = ReferenceEvaluator(model).run(None, {})
    results = eqsat.interpret(eqsat.parse(str(load(model))))
    for got, want in zip(results if count else [results], wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def test_softmax_before_opset_13_joins_the_trailing_axes(load):
    module = load("(float[2,2,2] x) => (float y) { y = Softmax(x) }", opset=11)
    assert (eqsat.interpret(module, np.zeros((2, 2, 2), np.float32)) == 0.25).all()


@pytest.mark.parametrize(
    ("node", "x", "want"),
    [
        ("Softplus(x)", [200, -200], [200, 0]),
        ("ReduceLogSumExp(x)", [200, -np.inf], [200]),
        ("LayerNormalization<epsilon = 0.0>(x, one)", [10_000, 10_002], [-1, 1]),
    ],
)
def test_large_values_neither_overflow_nor_cancel(load, node, x, want):
    module = load(f"(float[2] x) => (float y) <float one = {{1}}> {{ y = {node} }}")
    assert eqsat.interpret(module, np.float32(x)).tolist() == want


def test_a_recurrence_stops_at_each_sequence_length(load):
    module = load("""(float[3,2,1] x, int32[2] n) => (float y, float h) <float[1,1,1] w = {1}> {
        y, h = RNN<direction = "reverse", activations = ["Relu"]>(x, w, w, , n) }""")
    y, h = eqsat.interpret(module, np.ones((3, 2, 1), np.float32), np.int32([3, 2]))
    assert (y[:, 0, :, 0].T.tolist(), h.ravel().tolist()) == ([[3, 2, 1], [2, 1, 0]], [3, 2])


def test_every_element_type_is_read(load, onnx):
    for dtype in DType:
        code = onnx.helper.np_dtype_to_tensor_dtype(dtype.numpy)
        name = onnx.TensorProto.DataType.Name(code).lower()
        module = load(f"({name}[2] x) => ({name}[2] y) {{ y = Identity(x) }}")
        assert module.entry.body.parameters[0].dtype is dtype


def test_the_manual_names_every_op(onnx):
    from eqsat.frontends.onnx.ops import CONVERTERS, contrib

    words = re.findall(r"\w+", (ROOT / "docs/onnx.md").read_text("utf-8"))
    assert sorted({*CONVERTERS, *contrib.OPS} - set(words)) == []
