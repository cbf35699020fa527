"""Long programs are cut into functions and modules of a bounded size."""

import signal

import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.codegen import entry
from eqsat.codegen.llvm import assembler
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.progress import watching
from eqsat.runtime import jit
from programs import assert_identical, module_of, random_program, seeds, tensor


def stored_steps(x, count):
    """A kernel for each step, and no two alike."""
    results = [x]
    for number in range(count):
        results.append(-results[-1] + number)
    return results[1:]


def longest_function(region):
    llvm = generate(region, jit.host_target(), 1).llvm
    return max(text.split("\n}")[0].count("\n") for text in llvm.split("\ndefine ")[1:])


@given(seeds)
def test_a_program_may_be_cut_anywhere(seed):
    module, arguments = random_program(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entry, "_LARGEST_FUNCTION", 6)
        patch.setattr(assembler, "_SMALLEST_MODULE", 1)
        patch.setattr(assembler, "_LARGEST_MODULE", 2000)
        executable = compile_region(module.entry.body, 2)
    assert_identical(executable(*arguments), eqsat.interpret(module, *arguments))


@pytest.mark.parametrize(
    "program",
    [
        stored_steps,
        lambda x, n: repeat(3, lambda _, *xs: stored_steps(xs[-1], n), [x] * n),
        lambda x, n: [x.op("concatenate", *stored_steps(x, n), axis=0)],
    ],
    ids=["results", "loop", "concatenate"],
)
def test_functions_do_not_grow_with_the_program(program):
    short, long = (region_of(lambda x, n=n: program(x, n), [tensor(4)]) for n in (200, 1000))
    assert longest_function(long) < 1.5 * longest_function(short)
    x = np.arange(4, dtype="f4")
    assert_identical(compile_region(short)(x), eqsat.interpret(module_of(short), x))


def test_a_long_build_reports_its_progress():
    shares = []
    with watching(lambda _, share: shares.append(share)):
        compile_region(region_of(lambda x: stored_steps(x, 200), [tensor(4)]))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(set(shares)) > 100


def test_a_signal_handler_can_end_a_loop_from_within_a_part(monkeypatch):
    def endless(x):
        def step(_, y):
            return repeat(2**62, lambda _, z: stored_steps(z, 3)[-1:], [y])

        return repeat(2**62, step, [x])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(entry, "_LARGEST_FUNCTION", 6)
    function = compile_region(region_of(endless, [tensor(4)]))
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            function(np.zeros(4, "f4"))
    finally:
        signal.signal(signal.SIGALRM, previous)
