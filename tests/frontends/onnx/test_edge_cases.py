"""NaN, empty tensors and narrow types. The values are ONNX Runtime's or the specification's."""

import numpy as np
import pytest

import eqsat
from eqsat.ir.types import DType

NAN, INF = np.nan, np.inf


def results(module, *arguments):
    """Of native code, which must agree with the interpreter."""
    native = eqsat.compile(module)(*arguments)
    np.testing.assert_equal(native, eqsat.interpret(module, *arguments))
    return native


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("float16", DType.f16), ("bfloat16", DType.bf16), ("float", DType.f32), ("double", DType.f64)],
)
def test_top_k_ranks_every_nan_highest(load, name, dtype):
    module = load(
        f"""({name}[8] x) => (int64 i, int64 j) <int64[1] k = {{8}}> {{
            high, i = TopK(x, k)  low, j = TopK<largest = 0>(x, k) }}""",
        opset=24,
    )
    x = np.array([1, -NAN, -3, NAN, -INF, INF, -0.0, 0]).astype(dtype.numpy)
    largest, smallest = results(module, x)
    assert largest.tolist() == [1, 3, 5, 0, 6, 7, 2, 4]
    assert smallest.tolist() == [4, 2, 6, 7, 0, 5, 1, 3]


def test_argmax_and_argmin_find_a_nan_of_either_sign(load):
    module = load("""(float[5] x) => (int64 i, int64 j, int64 k) {
        i = ArgMax(x)  j = ArgMin(x)  k = ArgMin<select_last_index = 1>(x) }""")
    assert np.ravel(results(module, np.float32([INF, -NAN, -INF, NAN, 0]))).tolist() == [1, 1, 3]


def test_the_indices_of_max_pool_point_at_its_values(load):
    module = load("""(float[1,1,8] x) => (float y, int64 at) {
        y, at = MaxPool<kernel_shape = [2], strides = [2]>(x) }""")
    x = np.float32([[[1, NAN, NAN, NAN, -NAN, 2, -INF, -INF]]])
    y, at = results(module, x)
    assert at.ravel().tolist() == [1, 2, 4, 6]
    np.testing.assert_array_equal(y, x.ravel()[at])


def test_gemm_scales_before_it_rounds_to_f16(load):
    module = load("""(float16[1,64] x) => (float16 y) {
        y = Gemm<transB = 1, alpha = 0.015625>(x, x) }""")
    y = results(module, np.full((1, 64), 100, np.float16))
    assert (y.dtype, y.item()) == (np.float16, 10_000)


def test_an_exponent_of_f64_is_not_rounded(load):
    module = load("(float x) => (float y) <double n = {3.000000001}> { y = Pow(x, n) }")
    assert np.isnan(eqsat.interpret(module, np.float32(-2)))


def test_shrink_keeps_the_fractions_of_its_attributes(load):
    module = load("(uint8[3] x) => (uint8 y) { y = Shrink<lambd = 1.5, bias = 0.5>(x) }")
    assert eqsat.interpret(module, np.uint8([1, 2, 255])).tolist() == [0, 1, 254]


@pytest.mark.parametrize("opset", [9, 11, 18, 29])
def test_mean_variance_normalization_does_not_cancel(load, opset):
    module = load("(float[2,1,1,1] x) => (float y) { y = MeanVarianceNormalization(x) }", opset)
    x = np.float32([10_000, 10_002]).reshape(2, 1, 1, 1)
    assert eqsat.interpret(module, x).ravel().tolist() == [-1, 1]


def test_an_empty_batch_is_resized(load):
    module = load("(float[0,2] x) => (float y) <int64[2] n = {0, 4}> { y = Resize(x, , , n) }")
    assert eqsat.interpret(module, np.zeros((0, 2), np.float32)).shape == (0, 4)


def test_an_empty_sequence_ends_in_zeros(load):
    module = load("""(float[1,2,1] x, int32[2] n) => (float h) <float[1,1,1] w = {1}> {
        y, h = RNN<activations = ["Relu"]>(x, w, w, , n, x) }""")
    h = eqsat.interpret(module, np.ones((1, 2, 1), np.float32), np.int32([0, 1]))
    assert h.ravel().tolist() == [0, 2]


def test_an_empty_index_addresses_the_whole_tensor(load):
    module = load("""(float[2] x, int64[3,0] at) => (float rows, float y) {
        rows = GatherND(x, at)  y = ScatterND<reduction = "add">(x, at, rows) }""")
    rows, y = results(module, np.float32([1, 2]), np.zeros((3, 0), np.int64))
    assert (rows.tolist(), y.tolist()) == ([[1, 2]] * 3, [4, 8])
