import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import eqsat
from eqsat.ir.literal import Literal
from programs import assert_identical, build, small_integers, tensor

FIBONACCI = """
func.func @main(%n: tensor<i32>, %start: tensor<5xi64>) -> (tensor<5xi64>, tensor<5xi64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:4 = stablehlo.while(%i = %zero, %a = %start, %b = %start, %same = %start)
      : tensor<i32>, tensor<5xi64>, tensor<5xi64>, tensor<5xi64>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %late = stablehlo.compare GT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %sum = "stablehlo.if"(%late) ({
      %s = stablehlo.add %a, %b : tensor<5xi64>
      stablehlo.return %s : tensor<5xi64>
    }, {
      stablehlo.return %same : tensor<5xi64>
    }) : (tensor<i1>) -> tensor<5xi64>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %b, %sum, %same
        : tensor<i32>, tensor<5xi64>, tensor<5xi64>, tensor<5xi64>
  }
  return %r#2, %r#3 : tensor<5xi64>, tensor<5xi64>
}
"""


@pytest.mark.parametrize(("trips", "factor"), [(0, 1), (1, 1), (2, 2), (10, 89)])
def test_loops_and_branches_run_natively(trips, factor):
    start = np.arange(5)
    assert_identical(eqsat.compile(eqsat.parse(FIBONACCI))(trips, start), (factor * start, start))


def two_products():
    def body(b, x, y):
        numbers = {"batch": ((), ()), "contract": ((1,), (0,))}
        return b.add("dot", b.add("dot", x, y, **numbers), y, **numbers)

    return build(body, tensor(96, 96), tensor(96, 96))


@pytest.mark.parametrize("run", [eqsat.compile, lambda m: lambda *a: eqsat.interpret(m, *a)])
class TestCallingConvention:
    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ([1], "takes 2 arguments, got 1"),
            ([1, np.zeros(5)], r"argument 1 must be int64 of shape \(5,\), got float64"),
            ([1, np.arange(6)], r"argument 1 .* got int64 of shape \(6,\)"),
            ([1.5, np.arange(5)], "argument 0 must be int32"),
            ([2**40, np.arange(5)], "argument 0 cannot be read as tensor<i32>"),
        ],
    )
    def test_a_wrong_argument_is_named(self, run, arguments, message):
        with pytest.raises(eqsat.Error, match=message):
            run(eqsat.parse(FIBONACCI))(*arguments)

    def test_any_memory_layout_will_do(self, run):
        function, (x, y) = run(two_products()), small_integers(two_products())
        unaligned = np.frombuffer(b"\0" + y.tobytes(), y.dtype, offset=1).reshape(y.shape)
        for other in (np.asfortranarray(y), np.repeat(y, 2, 1)[:, ::2], unaligned, y.astype(">f4")):
            assert_identical(function(x, other), x @ y @ y)

    def test_results_are_fresh_arrays(self, run):
        def body(b, x):
            return [x, x, b.constant(Literal(tensor(2), [1, 2]))]

        function, x = run(build(body, tensor(2))), np.float32([1, 2])
        for _ in range(2):
            for result in function(x):
                assert result.tolist() == [1, 2]
                result += 1

    def test_a_result_beyond_memory_is_an_error(self, run):
        module = build(lambda b: b.constant(Literal(tensor(2**28, 2**28), 1.0)))
        with pytest.raises(eqsat.Error, match="not enough memory"):
            run(module)()


def test_the_thread_count_does_not_change_a_bit():
    arguments = list(np.random.default_rng(0).standard_normal((2, 96, 96), "f4"))
    one, five = (eqsat.compile(two_products(), threads=n)(*arguments) for n in (1, 5))
    assert_identical(one, five)


def test_concurrent_callers_get_their_own_results():
    function = eqsat.compile(two_products(), threads=2)

    def call(seed):
        x, y = small_integers(two_products(), seed)
        return all((function(x, y) == x @ y @ y).all() for _ in range(20))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(call, range(8)))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_can_call_and_compile():
    function, (x, y) = eqsat.compile(two_products(), threads=2), small_integers(two_products())
    want = function(x, y)

    def child():
        assert_identical(function(x, y), want)
        assert_identical(eqsat.compile(two_products(), threads=2)(x, y), want)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
