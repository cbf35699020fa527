"""Kernels that differ only in constants share their code, and still compute their own values."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.runtime import jit
from programs import assert_identical, small_integers


def layers(count):
    def model(x, *weights):
        return [abs(x[:, : len(w)] @ w) for w in weights]

    shapes = [(14, 200), *((30 + 3 * n, 40 + 16 * n) for n in range(count))]
    return eqsat.trace(model, *map(np.zeros, shapes))


def shortest_paths(count):
    def relax(d):
        for k in range(1, count):
            d = np.minimum(d, d[:, k, None] + d[k])
        return d

    return eqsat.trace(relax, np.zeros((160, 160)))


def scaled_sums(count):
    return eqsat.trace(lambda x: [x[n] * (n + 0.5) + x[0] for n in range(count)], np.zeros((50, 9)))


def functions(module):
    llvm = generate(module.entry.body, jit.host_target(), 1).llvm
    return llvm.count("define ") - llvm.count("define void @part")


@pytest.mark.parametrize("program", [layers, shortest_paths, scaled_sums])
def test_more_steps_need_few_more_functions(program):
    module = program(40)
    assert functions(module) <= functions(program(10)) + 4
    arguments = small_integers(module)
    got = compile_region(module.entry.body, 2)(*arguments)
    assert_identical(got, eqsat.interpret(module, *arguments))


def test_products_of_other_sizes_have_the_same_microkernel_module():
    def modules(m, k, n):
        module = eqsat.trace(np.matmul, np.zeros((m, k)), np.zeros((k, n)))
        return set(generate(module.entry.body, jit.host_target(), 1).assembly.modules(1))

    (shared,) = modules(60, 100, 128) & modules(120, 333, 256)
    assert "define void @tile" in shared


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("turned", [(False, True), (True, False)])
def test_merged_products_that_pack_both_operands_keep_their_ragged_edges(turned, dtype):
    def products(*matrices):
        pairs = zip(matrices[::2], matrices[1::2], strict=True)
        factors = ((a.T if turned[0] else a, b.T if turned[1] else b) for a, b in pairs)
        return [a.astype(dtype) @ b.astype(dtype) for a, b in factors]

    shapes = []
    for m, k, n in (14, 261, 37), (20, 277, 53), (50, 293, 85), (5, 131, 19), (13, 6, 70):
        shapes += (k, m) if turned[0] else (m, k), (n, k) if turned[1] else (k, n)
    module = eqsat.trace(products, *(np.zeros(shape, "i4") for shape in shapes))
    arguments = small_integers(module)
    got = compile_region(module.entry.body, 3)(*arguments)
    assert_identical(got, eqsat.interpret(module, *arguments))
