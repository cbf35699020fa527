"""Products of integers are exact in the GEMM kernel, and weights of 8 or 16 bits stay narrow."""

import ml_dtypes
import numpy as np
import pytest

import eqsat
from eqsat.codegen.math import integer_words
from eqsat.codegen.math.formats import convert
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType
from eqsat.runtime.jit import compile_to_text, host_target
from eqsat.runtime.target import Target
from programs import build, tensor


def extreme(dtype, *shape):
    """Half of the elements are at the ends of the range, where a saturating sum would show."""
    generator, limits = np.random.default_rng(shape), np.iinfo(dtype)
    x = generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    ends = generator.choice([limits.min, limits.max], shape).astype(dtype)
    return np.where(generator.random(shape) < 0.5, ends, x)


def wide(x):
    return x.astype(np.int32)


def generated(module):
    return generate(module.entry.body, host_target(), 1)


SIZES = [(1, 64, 300), (5, 54, 17), (13, 131, 40), (130, 1100, 150), (300, 600, 33)]
TYPES = [(np.uint8, np.int8), (np.int8, np.uint8), (np.int16, np.int16), (np.uint8, np.uint8)]


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("case", range(len(SIZES)))
def test_a_product_of_narrow_integers_is_exact(case, is_transposed, is_constant):
    (m, k, n), (left, right) = SIZES[case], TYPES[(case + is_transposed) % len(TYPES)]
    x, w = extreme(left, m, k), extreme(right, *((n, k) if is_transposed else (k, n)))
    contract = (1,), (int(is_transposed),)

    def product(b, x, *given):
        y = given[0] if given else b.constant(Literal(types[1], w))
        return b.add("dot", x, y, batch=((), ()), contract=contract, dtype=DType.i32)

    types = [tensor(*a.shape, dtype=DType.of(a).name) for a in (x, w)]
    module, arguments = build(product, *types[: 2 - is_constant]), (x, w)[: 2 - is_constant]
    expected = wide(x) @ wide(w.T if is_transposed else w)
    np.testing.assert_array_equal(compile_region(module.entry.body, 2)(*arguments), expected)
    assert ("tile.i32" in generated(module).llvm) == (m > 1 or not is_transposed)


@pytest.mark.parametrize(
    ("function", "is_paired"),
    [
        (lambda x, w, z: (wide(x) - wide(z)) @ (wide(w) - 128), True),
        (lambda x, w, z: (wide(x) - wide(z)).T[:, :24].T @ (wide(w) - wide(z)), True),
        (lambda x, w, z: wide(x > 9) @ wide(w), True),
        (lambda x, w, z: (wide(x) + 32_513) @ wide(w), False),
        (lambda x, w, z: wide(x.astype(np.uint32) - 1) @ wide(w), False),
        (lambda x, w, z: wide(x.astype(np.uint16) - 1) @ wide(w), False),
        (lambda x, w, z: wide(x.astype(np.int8)) @ wide(w.astype(np.int8)), True),
    ],
)
def test_only_operands_that_fit_16_bits_are_paired(function, is_paired):
    arguments = extreme(np.uint8, 30, 48), extreme(np.uint8, 48, 20), np.uint8(255)
    module = eqsat.trace(function, *arguments)
    got = compile_region(module.entry.body)(*arguments)
    np.testing.assert_array_equal(got, function(*arguments))
    assert ("tile.i32" in generated(module).llvm) == is_paired


@pytest.mark.parametrize("weight_bits", [7, 8])
@pytest.mark.parametrize("features", [3, 16])
def test_a_convolution_of_bytes_is_exact(features, weight_bits):
    x = extreme(np.uint8, 2, features, 9, 8)
    w = extreme(np.int8, 24, features, 3, 3) >> 8 - weight_bits

    def convolution(b, x):
        weights = b.constant(Literal(tensor(*w.shape, dtype="i8"), w))
        axes = dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], (0, 1, 2, 3))
        ones = dict.fromkeys(["low", "high", "base_dilation", "window_dilation"], (1, 1))
        groups = {"feature_groups": 1, "batch_groups": 1, "dtype": DType.i32}
        return b.add("convolution", x, weights, stride=(2, 1), **axes, **ones, **groups)

    module = build(convolution, tensor(*x.shape, dtype="ui8"))
    np.testing.assert_array_equal(eqsat.compile(module)(x), eqsat.interpret(module, x))
    assert "tile.i32" in generated(module).llvm


@pytest.mark.parametrize("rows", [1, 7, 40])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
def test_constant_weights_stay_narrow(dtype, rows):
    generator, name = np.random.default_rng(0), DType.of(np.zeros(1, dtype)).name
    x, w = (generator.integers(-2, 3, shape).astype(dtype) for shape in [(rows, 96), (96, 260)])
    result = DType.i32 if dtype is np.int8 else DType.f32

    def product(b, x):
        weights = b.constant(Literal(tensor(96, 260, dtype=name), w))
        return b.add("dot", x, weights, batch=((), ()), contract=((1,), (0,)), dtype=result)

    module = build(product, tensor(rows, 96, dtype=name))
    np.testing.assert_array_equal(eqsat.compile(module)(x), wide(x) @ wide(w))
    assert [each.type.dtype.name for each in generated(module).constants] == [name]


def product_of_bytes(left, right, is_constant=False):
    x, w = extreme(left, 13, 136), extreme(right, 136, 43)

    def product(b, x, given):
        y = b.constant(Literal(b.type(given), w)) if is_constant else given
        return b.add("dot", x, y, batch=((), ()), contract=((1,), (0,)), dtype=DType.i32)

    return build(product, *(tensor(*a.shape, dtype=DType.of(a).name) for a in (x, w))), x, w


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("right", [np.int8, np.uint8])
@pytest.mark.parametrize("left", [np.int8, np.uint8])
def test_words_of_four_bytes_are_exact(left, right, is_constant, monkeypatch):
    """On a processor without a dot of bytes, plain arithmetic stands in for the instruction."""

    def emulated(a, b, total, b_dtype):
        a_dtype = integer_words.partner_of_bytes(host_target(), b_dtype)
        for shift in range(0, 32, 8):
            x, y = (
                convert(convert(word >> shift, dtype), DType.i32)
                for word, dtype in ((a, a_dtype), (b, b_dtype))
            )
            total += x * y
        return total

    if not host_target().has_dot_of_bytes:
        monkeypatch.setattr(Target, "has_dot_of_bytes", True)
        monkeypatch.setattr(integer_words, "add_dot_of_bytes", emulated)
    module, x, w = product_of_bytes(left, right, is_constant)
    np.testing.assert_array_equal(compile_region(module.entry.body)(x, w), wide(x) @ wide(w))


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "left", "instruction"),
    [
        ("x86_64", "haswell", "+avx,+avx2", np.uint8, "vpmaddwd"),
        ("x86_64", "alderlake", "+avx,+avx2,+avxvnni", np.uint8, "vpdpbusd"),
        ("x86_64", "cascadelake", "+avx,+avx512f,+avx512vnni", np.int8, "vpdpbusd"),
        ("x86_64", "cascadelake", "+avx,+avx512f,+avx512vnni", np.int16, "vpdpwssd"),
        ("aarch64", "neoverse-n1", "+dotprod", np.uint8, "sdot"),
    ],
)
def test_the_processors_own_instruction_is_used(triple, cpu, features, left, instruction):
    target = Target(f"{triple}-unknown-linux-gnu", cpu, features)
    llvm = generate(product_of_bytes(left, np.int8)[0].entry.body, target, 1).llvm
    assert instruction in compile_to_text(llvm, target)


HASWELL = Target("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2,+fma")
needs_avx2 = pytest.mark.skipif("+avx2" not in host_target().features, reason="needs AVX2")


def small_weights(k, n):
    """Two columns make the largest sums of pairs that weights of 7 bits can."""
    w = np.clip(extreme(np.int8, k, n), -64, 64)
    w[:, 0], w[:, -1] = 64, -64
    return w


def assert_exact_on_avx2(module, x, expected, is_saturating):
    body = module.entry.body
    np.testing.assert_array_equal(compile_region(body, 2, HASWELL)(x), expected)
    assert ("pmadd.ub.sw" in generate(body, HASWELL, 2).llvm) == is_saturating


@needs_avx2
@pytest.mark.parametrize("left", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize(("m", "k", "n"), [*SIZES, (7, 48, 19), (3, 1024, 600), (400, 32, 400)])
def test_small_weights_take_the_saturating_dot(m, k, n, left):
    x, w = extreme(left, m, k), small_weights(k, n)
    x[0] = np.iinfo(left).max
    module = eqsat.trace(lambda x: wide(x) @ wide(w), x)
    is_saturating = x.itemsize == 1 and k % 4 == 0
    assert_exact_on_avx2(module, x, wide(x) @ wide(w), is_saturating)


@needs_avx2
@pytest.mark.parametrize("outlier", [65, -65, -128])
def test_one_large_weight_rules_out_the_saturating_dot(outlier):
    x, w = np.full((13, 64), 255, np.uint8), small_weights(64, 40)
    w[-1, 0 if outlier > 0 else -1] = outlier
    module = eqsat.trace(lambda x: wide(x) @ wide(w), x)
    assert_exact_on_avx2(module, x, wide(x) @ wide(w), is_saturating=False)


@needs_avx2
def test_equal_layers_keep_their_own_kind_of_dot():
    x, small, large = extreme(np.uint8, 13, 64), small_weights(64, 40), extreme(np.int8, 64, 40)
    module = eqsat.trace(lambda x: (wide(x) @ wide(small), wide(x) @ wide(large)), x)
    expected = wide(x) @ wide(small), wide(x) @ wide(large)
    assert_exact_on_avx2(module, x, expected, is_saturating=True)
