"""Quantized models and ONNX Runtime's contrib ops agree with ONNX Runtime."""

import itertools
import logging

import numpy as np
import pytest

import eqsat

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
quantization = pytest.importorskip("onnxruntime.quantization")

RNG = np.random.default_rng(0)


def f(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def q(dtype, *shape):
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def weights(*shape):
    """Of 7 bits, since ONNX Runtime's sums of two products saturate on AVX2."""
    return q(np.int8, *shape) // 2


def scales(*shape):
    return RNG.uniform(0.01, 0.03, shape).astype(np.float32)


def i32(*values):
    return np.int32(values)


def scaling(dtype, scale=0.031, zero=9):
    return np.float32(scale), dtype(np.iinfo(dtype).min + 128 + zero)


def operand(dtype, *shape):
    return q(dtype, *shape), *scaling(dtype, scales(), RNG.integers(-20, 20).item())


def qlinear_cases(t):
    out, image = scaling(t), operand(t, 2, 3, 6, 7)
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1]}
    product = *operand(t, 3, 5), weights(5, 4), scales(4), np.zeros(4, np.int8)
    return [
        ("QLinearAdd", {}, *operand(t, 3, 1), *operand(t, 40), *out),
        ("QLinearAdd", {}, *operand(t, 40), *operand(t), *out),
        ("QLinearMul", {}, *operand(t, 2, 30), *operand(t, 30), *out),
        ("QLinearLeakyRelu", {"alpha": 0.2}, *operand(t, 60), *out),
        ("QLinearLeakyRelu", {}, q(t, 60), scales(), None, out[0], None),
        ("QLinearSigmoid", {}, *operand(t, 60), *scaling(t, 1 / 256, -128)),
        *(
            ("QLinearSoftmax", {"axis": 1, "opset": opset}, *image, *scaling(t, 1 / 256, -128))
            for opset in (12, 13)
        ),
        ("QLinearConcat", {"axis": -1}, *out, *operand(t, 2, 9), q(t, 2, 5), *out),
        ("QLinearWhere", {}, f(9, 1) > 0, *operand(t, 4), *operand(t, 9, 4), *out),
        ("QLinearGlobalAveragePool", {}, *image, *scaling(t, 0.004)),
        ("QLinearGlobalAveragePool", {"channels_last": 1}, *image, *scaling(t, 0.004)),
        ("QLinearAveragePool", window, *image, *out),
        ("QLinearAveragePool", window | {"count_include_pad": 1, "channels_last": 1}, *image, *out),
        ("QLinearAveragePool", {"kernel_shape": [4, 2], "strides": [3, 2], "ceil_mode": 1},
            *image, *out),
        ("NhwcMaxPool", window, image[0]),
        ("QLinearConv", {"channels_last": 1, "pads": [1, 0, 0, 1]}, *image, weights(4, 7, 2, 2),
            scales(4), np.zeros(4, np.int8), *scaling(t, 0.2), i32(900, -900, 0, 50)),
        ("QGemm", {}, *product),
        ("QGemm", {"alpha": 0.5}, *product, i32(900, -900, 0, 50), *scaling(t, 0.05)),
        ("QGemm", {"transA": 1, "transB": 1}, *operand(t, 5, 3), weights(4, 5), *product[4:]),
        ("MatMulIntegerToFloat", {}, q(t, 2, 3, 5), weights(5, 4), scales(), scales(4), t(3),
            np.zeros(4, np.int8), f(4)),
        ("QuantizeLinear", {"axis": 0}, f(2, 30), scales(2), q(t, 2)),
        ("DequantizeLinear", {}, q(t, 2, 3), scales(3), q(t, 3)),
    ]  # fmt: skip


def attention(mask=None, past=None, **attributes):
    inputs = q(np.uint8, 2, 3, 8), weights(8, 24), f(24), scales() / 3, scales(24), mask
    zeros = np.uint8(120), np.zeros(24, np.int8)
    op = "QAttention" if past is None else "2 QAttention"
    return op, {"num_heads": 2, **attributes}, *inputs, *zeros, past


def embedding(has_segments):
    def optional(x):
        return x if has_segments else None

    tables = [q(np.uint8, 9, 8), q(np.uint8, 5, 8), optional(q(np.uint8, 2, 8)), *q(np.uint8, 2, 8)]
    ids = i32([8, 0, 3], [1, 1, 2]), optional(i32([0, 0, 1], [0, 1, 1]))
    parameters = [
        None if table is None else make()
        for make in (scales, lambda: q(np.uint8))
        for table in tables
    ]
    mask = optional(i32([1, 1, 1], [1, 1, 0]))
    return "2 QEmbedLayerNormalization", {}, *ids, *tables, mask, *parameters


def lstm(direction, ways, *per_column):
    states = f(ways, 32), None, f(ways, 1, 4), f(ways, 1, 4), f(ways, 12)
    parameters = scales(ways, *per_column), np.zeros((ways, *per_column), np.int8)
    inputs = f(3, 1, 5), weights(ways, 5, 16), weights(ways, 4, 16), *states, *parameters * 2
    return "3 DynamicQuantizeLSTM", {"hidden_size": 4, "direction": direction}, *inputs


def blocks(bits, *rest):
    attributes = {"K": 40, "N": 3, "bits": bits, "block_size": 16}
    return "MatMulNBits", attributes, f(2, 2, 40), q(np.uint8, 3, 3, 2 * bits), scales(3, 3), *rest


# The op, its attributes, and its inputs. A leading number counts its outputs.
CASES = [
    *qlinear_cases(np.uint8),
    *qlinear_cases(np.int8),
    ("QuantizeLinear", {}, f(30), np.float32(5e-5), np.int16(-7)),
    ("DequantizeLinear", {}, q(np.uint16, 30), scales(), np.uint16(40_000)),
    ("DynamicQuantizeMatMul", {}, f(2, 3, 5), weights(5, 4), scales(4), weights(4), f(4)),
    ("DynamicQuantizeMatMul", {}, abs(f(3, 5)), q(np.uint8, 5, 4), scales()),
    ("DynamicQuantizeMatMul", {}, 0 * f(3, 5), weights(5, 4), scales()),
    lstm("forward", 1),
    lstm("bidirectional", 2, 16),
    blocks(2),
    blocks(4),
    blocks(8, q(np.uint8, 3, 3)),
    blocks(4, q(np.uint8, 3, 2), None, f(3)),
    blocks(4, 8 + f(3, 3)),
    attention(scale=0.3),
    attention(i32(3, 2)),
    attention(i32(3, 2, 1, 0)),
    attention(i32([1, 0, 1], [0, 1, 1]), mask_filter_value=-2.0),
    attention(i32([0], [1])),
    attention((f(2, 3, 3) > 0).astype(np.int32) | np.eye(3, dtype=np.int32)),
    attention(i32([1, 0, 1, 1, 1], [1, 1, 1, 1, 0]), f(2, 2, 2, 2, 4), unidirectional=1),
    embedding(has_segments=True),
    embedding(has_segments=False),
    ("SkipLayerNormalization", {}, f(2, 3, 8), f(3, 8), f(8)),
    ("SkipLayerNormalization", {"epsilon": 0.1}, f(2, 3, 8), f(2, 3, 8), f(8), f(8), f(8)),
    ("Gelu", {}, f(30)),
    ("BiasGelu", {}, f(5, 6), f(6)),
    ("FastGelu", {}, f(5, 6), f(6)),
]


def model_of(op, attributes, *arrays):
    *count, op = op.split()
    names = ["" if x is None else f"x{at}" for at, x in enumerate(arrays)]
    feeds = {name: np.asarray(x) for name, x in zip(names, arrays, strict=True) if name}
    outputs = [f"y{at}" for at in range(int(*count or [1]))]
    helper = onnx.helper
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain="com.microsoft", **attributes)],
        "main",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def expected(model, feeds):
    """Unoptimized, so that each node runs as it is written."""
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return runtime.InferenceSession(model, options).run(None, feeds)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_a_contrib_op_agrees_with_the_runtime(load, case):
    model, feeds = model_of(*case)
    wanted = expected(model.SerializeToString(), feeds)
    results = eqsat.interpret(load(model), *feeds.values())
    for got, want in zip(results if len(wanted) > 1 else [results], wanted, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
        else:  # a value near a tie may round the other way
            steps = abs(got.astype(int) - want)
            assert steps.max() <= 1 and steps.mean() <= 0.05


def test_every_contrib_op_is_tested():
    from eqsat.frontends.onnx.ops import contrib

    assert {case[0].split()[-1] for case in CASES} == contrib.OPS.keys()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (("QLinearSigmoid", {}, f(3), *scaling(np.int8) * 2), "input 'X' cannot be a tensor"),
        (("QLinearSigmoid", {}, q(np.int8, 3)), "cannot take 1 input"),
        (("QLinearConcat", {}, *scaling(np.int8), *operand(np.int8, 3)), "'axis' is missing"),
        (("QLinearConcat", {"axis": 0}, *scaling(np.int8), q(np.int8, 3)), "needs a scale"),
        (attention(do_rotary=1), "attribute 'do_rotary' is not supported"),
        (blocks(4, None, np.zeros(40, np.int32)), "'g_idx' is not supported"),
        (("QMoE", {}, f(3)), r"\(com.microsoft.QMoE\): unsupported op"),
    ],
)
def test_a_bad_or_unsupported_node_is_refused(load, case, message):
    with pytest.raises(eqsat.Error, match=message):
        load(model_of(*case)[0])


NETWORK = """(float[1,4,8,8] x) => (float[1,6] y, float[1,6] z) {
    c = Conv<pads = [1, 1, 1, 1]>(x, w, b)  r = Relu(c)  s = Add(r, x)
    g = Sigmoid(s)  m = Mul(s, g)  l = LeakyRelu(m)  k = Concat<axis = 1>(l, r)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(k)
    e = Resize<mode = "linear">(p, , factors)
    a = AveragePool<kernel_shape = [3, 3]>(e)  o = GlobalAveragePool(a)  v = Flatten(o)
    h = MatMul(v, u)  z = Gemm<transB = 1>(h, t, d)  y = Softmax(z) }"""
QDQ, OPERATORS = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
TYPES = quantization.QuantType
FORMS = {
    "dynamic": {"weight_type": TYPES.QUInt8},
    "QDQ": {"quant_format": QDQ, "per_channel": True},
    "QDQ of 16 bits": {
        "quant_format": QDQ,
        "activation_type": TYPES.QUInt16,
        "extra_options": {"UseQDQContribOps": True},
    },
    "QDQ of 4 bits": {"quant_format": QDQ, "weight_type": TYPES.QInt4, "per_channel": True},
    "QOperator": {"quant_format": OPERATORS, "activation_type": TYPES.QUInt8, "per_channel": True},
    "signed QOperator": {"quant_format": OPERATORS, "activation_type": TYPES.QInt8},
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, *feeds):
        self.feeds = itertools.chain(feeds, [None])

    def get_next(self):
        return next(self.feeds)


@pytest.mark.parametrize("form", FORMS)
def test_a_model_of_the_quantizer_agrees_with_the_runtime(form, parse, tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    normal = np.random.default_rng(1).standard_normal
    shapes = {"w": (4, 4, 3, 3), "b": 4, "u": (8, 5), "t": (6, 5), "d": 6}
    stored = {name: normal(shape) / 3 for name, shape in shapes.items()} | {"factors": [1, 1, 2, 2]}
    model, path = parse(NETWORK), tmp_path / "quantized.onnx"
    del model.opset_import[1:]
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.float32(x), name) for name, x in stored.items()
    )
    feeds = {"x": normal((1, 4, 8, 8), np.float32)}
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, **FORMS[form])
    else:
        quantization.quantize_static(model, path, Samples(feeds), reduce_range=True, **FORMS[form])
    for got, want in zip(eqsat.compile(path)(**feeds), expected(path, feeds), strict=True):
        assert abs(got - want).max() <= 0.02 * abs(want).max()


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_of_4_bits_are_read_only_to_be_dequantized(parse, tmp_path, is_external):
    def load(node):
        model = parse(f"(float s) => (float[3] y) {{ y = {node} }}")
        packed = onnx.TensorProto(
            name="w", dims=[3], data_type=onnx.TensorProto.INT4, raw_data=b"\x78\x0f"
        )
        model.graph.initializer.append(packed)
        onnx.save(model, tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=0)
        return eqsat.load(tmp_path / "m.onnx")

    assert eqsat.interpret(load("DequantizeLinear(w, s)"), np.float32(2)).tolist() == [-16, 14, -2]
    with pytest.raises(eqsat.Error, match="int4 is not supported"):
        load("Identity(w)")
