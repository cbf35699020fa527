import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.types import DType, TensorType
from eqsat.mlir.syntax.dense import read_dense, write_dense
from programs import assert_identical, build, random_program, seeds, tensor


@given(seeds)
def test_a_printed_program_reads_back_as_the_same_program(seed):
    module, arguments = random_program(seed)
    again = eqsat.parse(str(module))
    assert str(again) == str(module)
    assert_identical(eqsat.interpret(again, *arguments), eqsat.interpret(module, *arguments))


@pytest.mark.parametrize(
    "name", sorted(n for n in ELEMENTWISE if OPS[n].mlir and not OPS[n].attributes)
)
def test_every_elementwise_op_reads_back(name):
    is_bitwise = name in ("and", "or", "xor", "not", "popcnt", "count_leading_zeros")
    dtype = "i1" if name == "select" else "i32" if is_bitwise or "shift" in name else "f32"
    types = [tensor(2, dtype=dtype)]
    module = build(lambda b, *values: b.add(name, *values), *types * OPS[name].arity)
    assert eqsat.parse(str(module)).entry.body == module.entry.body


@pytest.mark.parametrize("dtype", DType)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 40), (30, 30)])
def test_constants_keep_their_bits(dtype, shape):
    type = TensorType(shape, dtype)
    noise = np.random.default_rng(0).integers(0, 2 if dtype is DType.i1 else 256, type.bytes, "u1")
    literal = Literal(type, noise.view(dtype.numpy).reshape(shape))
    assert read_dense(write_dense(literal), type) == literal


def test_a_float_whose_shortest_form_would_round_twice_keeps_its_bits():
    literal = Literal(tensor(2), np.uint32([0x15AE43FD, 0x15AE43FE]).view(np.float32))
    assert read_dense(write_dense(literal), literal.type) == literal


def test_floats_are_written_as_mlir_needs_them():
    literal = Literal(tensor(4), [1e-5, -0.0, 1e20, -np.inf])
    assert write_dense(literal) == "dense<[1.0e-05, -0.0, 1.0e+20, 0xFF800000]>"


@pytest.mark.parametrize(
    ("text", "type", "values"),
    [
        ("dense<255>", tensor(1, dtype="i8"), [-1]),
        ('dense<"0x0000803F">', tensor(2), [1.0, 1.0]),
        ('dense<"0x05">', tensor(3, dtype="i1"), [True, False, True]),
        ('dense<"0x010001">', tensor(3, dtype="i1"), [True, False, True]),
    ],
)
def test_other_spellings_of_constants(text, type, values):
    assert read_dense(text, type).array().tolist() == values
