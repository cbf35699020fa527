"""Each fast path is taken where it should be, and gives the interpreter's result."""

import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.codegen.lowering import parallel_forms
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.codegen.schedule import bands
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.runtime import jit
from eqsat.runtime.executable import kernel_times
from programs import assert_identical, module_of, random_program, seeds, small_integers, tensor

RAGGED = (1, 2, 3, 4, 6, 8, 16, 20, 33, 64)


def check(function, *types):
    """The labels of the kernels, and the generated program."""
    module = module_of(region_of(function, types))
    arguments, executable = (
        small_integers(module),
        compile_region(module.entry.body, 2, profile=True),
    )
    assert_identical(executable(*arguments), eqsat.interpret(module, *arguments))
    labels = [label for label, *_ in kernel_times(executable)]
    return labels, generate(module.entry.body, jit.host_target(), 2)


def total(x, *axes, combiner="add"):
    return x.op("reduce", x.full(0), axes=axes, combiner=combiner)


def matmul(x, y, along=0):
    return x.op("dot", y, batch=((), ()), contract=((1,), (along,)))


def test_the_steps_of_a_row_run_together_and_store_nothing_between():
    def normalize(x):
        shifted = abs(x - total(x, 1, combiner="maximum").broadcast(x.shape, [0]))
        return [shifted / total(shifted, 1).broadcast(x.shape, [0])]

    labels, program = check(normalize, tensor(512, 300))
    assert len(labels) == 1
    assert program.arena_bytes < tensor(512, 300).bytes / 8


def test_siblings_read_their_data_together():
    labels, _ = check(lambda x: [total(x, 1), total(x * x, 1), -x], tensor(512, 300))
    assert len(labels) == 1


def test_a_reader_of_other_rows_waits_for_all_of_them():
    labels, _ = check(lambda x: [y := abs(x), y + y.op("reverse", axes=(0,))], tensor(512, 300))
    assert len(labels) == 2


def test_a_full_reduction_is_shared_between_threads():
    assert check(lambda x: [total(x, 0)], tensor(1 << 20))[1].threads == 2


def test_pads_and_concatenations_are_index_arithmetic():
    def stencil(u):
        framed = u.op("pad", u.full(7), low=(1, 1), high=(1, 1), interior=(0, 0))
        rolled = u.slice(1, 1, 70).op("concatenate", u.slice(1, 0, 1), axis=1)
        shifted = (framed.slice(0, i, i + 50).slice(1, j, j + 70) for i, j in ((0, 1), (2, 0)))
        return [sum(shifted, rolled)]

    labels, program = check(stencil, tensor(50, 70))
    assert (len(labels), program.arena_bytes) == (1, 0)


@pytest.mark.parametrize("dtype", ["f32", "f64", "i8", "bf16"])
@pytest.mark.parametrize("shape", [(64, 48), (37, 101), (5, 300)])
def test_a_transpose_is_turned_in_registers(shape, dtype):
    _, program = check(lambda x: [x.swap_axes(0, 1)], tensor(*shape, dtype=dtype))
    assert "align 64" in program.llvm  # the staged tile


@pytest.mark.parametrize("along", [0, 1])
def test_weights_are_packed_once(along):
    shape = (40, 150)[:: 1 - 2 * along]
    weights = np.random.default_rng(0).integers(-3, 4, shape)
    _, program = check(lambda x: [matmul(x, x.table(weights), along)], tensor(30, 40))
    assert [literal.type.rank for literal in program.constants] == [4]

    def step(_, x, w):
        return [matmul(x, w, along).slice(1, 0, 40).op("sign")]

    labels, _ = check(lambda x, w: repeat(3, step, [x], w), tensor(30, 40), tensor(*shape))
    assert sum(label.startswith("tensor<1x") for label in labels) == 1


@pytest.mark.parametrize("rows", [1, 2, 7, 12])
def test_thin_products_with_ragged_edges(rows):
    check(lambda x, w: [matmul(x, w)], tensor(rows, 77), tensor(77, 301))


@pytest.mark.parametrize(("features", "groups"), [(3, 1), (24, 1), (24, 2), (24, 24)])
@pytest.mark.parametrize("layout", [(0, 3, 1, 2), (0, 1, 2, 3)], ids=["NHWC", "NCHW"])
@pytest.mark.parametrize("step", [1, 2])
def test_convolutions(features, groups, layout, step):
    attrs = {"lhs_axes": layout, "rhs_axes": layout, "result_axes": layout, "batch_groups": 1}
    attrs |= {"stride": (step, 1), "base_dilation": (1, step), "window_dilation": (1, 1)}
    attrs |= {"low": (1, 2), "high": (1, 2), "feature_groups": groups}
    shapes = (2, features, 9, 11), (48, features // groups, 3, 5)
    types = [tensor(*(shape[role] for role in np.argsort(layout))) for shape in shapes]
    check(lambda x, w: [x.op("convolution", w, **attrs)], *types)


def fenced(array, at_end):
    """A copy with an unreadable page right after or before it."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for fence in (0, page + size):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + fence), page, 0) == 0
    start = page + (size - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@given(seeds)
def test_small_programs_on_the_paths_of_large_ones_stay_within_their_arrays(seed):
    module, arguments = random_program(seed, extents=RAGGED)
    want = eqsat.interpret(module, *arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bands, "BAND_TENSOR_BYTES", 0)
        patch.setattr(bands, "BAND_BLOCK_BYTES", 64)
        patch.setattr(parallel_forms, "_SMALLEST_SPLIT", 32)
        patch.setattr(parallel_forms, "_LEAST_SHRINKING", 2)
        function = eqsat.compile(module, optimize=False, threads=1 + seed % 2)
    for at_end in (False, True):
        blanks = map(np.zeros_like, want if isinstance(want, tuple) else [want])
        out = [fenced(blank, at_end) for blank in blanks]
        assert_identical(function(*(fenced(x, at_end) for x in arguments), out=out), want)
