"""Equal kernels are emitted once, and kernels that differ in anything are kept apart."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.kernels import catalog
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.building.tensor import region_of
from eqsat.ir.types import DType
from eqsat.runtime import jit
from programs import assert_identical, module_of, small_integers, tensor

X = tensor(32, 32)


def total(x, axis, combiner="add", init=0):
    return x.op("reduce", x.full(init), axes=(axis,), combiner=combiner)


def matmul(x, y, along=0):
    return x.op("dot", y, batch=((), ()), contract=((1,), (along,)))


def part(x, start, limit, stride=1):
    return x.op("slice", start=(0, start), limit=(32, limit), stride=(1, stride))


def write(x, update):
    return x.op("dynamic_update_slice", part(update, 0, 3), *[x.full(1, (), DType.i32)] * 2)


def ordered(x, direction):
    scalars = [tensor()] * 2
    precedes = region_of(lambda a, b: [a.op("compare", b, direction=direction)], scalars)
    return x.op("sort", regions=(precedes,), axis=1, stable=True)


def nan(payload):
    return np.uint32(0x7FC00000 | payload).view("f4")


@pytest.fixture
def emitted(monkeypatch):
    jobs, emit = [], catalog.emit_kernel
    monkeypatch.setattr(catalog, "emit_kernel", lambda job, *r: jobs.append(job) or emit(job, *r))
    return jobs


def check(function, types, threads=2):
    module = module_of(region_of(function, types))
    arguments = small_integers(module)
    got = compile_region(module.entry.body, threads)(*arguments)
    assert_identical(got, eqsat.interpret(module, *arguments))
    return got


def test_more_equal_layers_emit_no_more_kernels(emitted):
    def count(layers):
        def model(x, *weights):
            for w in weights:
                x = matmul(x, w).op("tanh")
                x -= total(x, 1).broadcast(x.shape, [0])
            return [x]

        emitted.clear()
        generate(region_of(model, [X] * (1 + layers)), jit.host_target(), 2)
        return len(emitted)

    assert count(30) == count(3) > 0


NEARLY_EQUAL = {
    "constant": [lambda x, y, n=n: x + n for n in (1, 2)],
    "sign of zero": [lambda x, y, n=n: 1 / (x * n) for n in (0.0, -0.0)],
    "start": [lambda x, y, n=n: -part(x, n, n + 8) for n in (0, 1)],
    "stride": [lambda x, y, n=n: -part(x, 0, 8 * n, n) for n in (2, 3)],
    "order of operands": [lambda x, y: x * y - x, lambda x, y: x * y - y],
    "one input twice": [lambda x, y: x - y.swap_axes(0, 1), lambda x, y: x - x.swap_axes(0, 1)],
    "axis": [lambda x, y, n=n: total(x, n) for n in (0, 1)],
    "combiner": [lambda x, y, c=c: total(x, 1, c) for c in ("minimum", "maximum")],
    "initial value": [lambda x, y, n=n: total(x, 1, "maximum", n) for n in (0, 9)],
    "contracted axis": [lambda x, y, n=n: matmul(x, y, n) for n in (0, 1)],
    "epilogue": [matmul, lambda x, y: abs(matmul(x, y)), lambda x, y: -matmul(x, y)],
    "result type": [lambda x, y, t=t: abs(x).convert(t) for t in (DType.i32, DType.f64)],
    "body": [lambda x, y, d=d: ordered(x, d) for d in ("LT", "GT")],
}


@pytest.mark.parametrize("variants", NEARLY_EQUAL.values(), ids=NEARLY_EQUAL)
def test_kernels_that_differ_in_one_thing_are_kept_apart(variants, emitted):
    def program(*xs):
        return [variant(*xs[2 * n : 2 * n + 2]) for n, variant in enumerate(variants)]

    check(program, [X] * 2 * len(variants))
    assert len(emitted) == len(variants)


def test_the_payload_of_a_nan_is_part_of_a_kernel():
    got = check(lambda x: [x.full(nan(payload), x.shape) for payload in (1, 2)], [X])
    assert [int(x.view("u4")[0, 0]) & 0xFF for x in got] == [1, 2]


@pytest.mark.parametrize(
    "types",
    [
        [tensor(64, dtype="i8"), tensor(64, dtype="ui8")],
        [tensor(64, dtype="f16"), tensor(64, dtype="bf16")],
        [tensor(64), tensor(64, dtype="i32")],
    ],
)
def test_the_type_of_an_input_is_part_of_a_kernel(types):
    check(lambda *xs: [x.convert(DType.f64) for x in xs], types)


@pytest.mark.parametrize("order", [1, -1])
def test_an_update_in_place_does_not_stand_in_for_one_that_copies(order, emitted):
    def in_place(x, y):
        return write(matmul(x, y), y)

    def program(x, y):
        return [-update(x, y) for update in (write, in_place)[::order]]

    check(program, [X, X])
    assert sum(job.root.op == "dynamic_update_slice" for job in emitted) == 2


@pytest.mark.parametrize("threads", [1, 3])
def test_one_kernel_runs_both_alone_and_in_a_band(threads, emitted):
    def program(x, y):
        return [total(x, 1), total(y, 1), total(y, 1, "maximum")]

    check(program, [tensor(512, 300)] * 2, threads)
    sums = [job for job in emitted if job.root.attrs["combiner"] == "add"]
    assert sorted(job.blocks > 1 for job in sums) == [False, True]
