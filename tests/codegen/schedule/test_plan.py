from eqsat.codegen.pipeline import generate
from eqsat.codegen.schedule.fusion import plan_kernels
from eqsat.runtime.jit import host_target
from programs import build, reduce, splat, tensor

X = tensor(64, 64)


def kernels(body, *types):
    region = build(body, *types).entry.body
    planned = plan_kernels(region)
    return [[region.nodes[v].op for v in sorted(planned[root].fused)] for root in sorted(planned)]


def matmul(builder, x, y):
    return builder.add("dot", x, y, batch=((), ()), contract=((1,), (0,)))


def test_a_reduce_takes_its_producers_and_its_consumers():
    assert kernels(lambda b, x: b.add("sqrt", reduce(b, b.add("multiply", x, x), [1])), X) == [
        ["multiply", "constant", "reduce", "sqrt"]
    ]


def test_a_dot_takes_views_and_an_epilogue_but_recomputes_nothing():
    def body(b, x, y):
        return b.add("tanh", matmul(b, b.add("exp", x), b.add("transpose", y, permutation=(1, 0))))

    assert kernels(body, X, X) == [["exp"], ["transpose", "dot", "tanh"]]


def test_a_value_that_is_repeated_or_shared_is_stored():
    def repeated(b, x, row):
        return b.add("add", x, b.add("broadcast", b.add("exp", row), shape=(64, 64), axes=(1,)))

    def shared(b, x):
        y = b.add("exp", x)
        return [b.add("abs", y), b.add("add", y, splat(b, 1, y))]

    assert kernels(repeated, X, tensor(64)) == [["exp"], ["broadcast", "add"]]
    assert kernels(shared, X) == [["exp"], ["abs"], ["constant", "add"]]


def test_a_cheap_op_on_a_stored_value_is_computed_again_by_each_reader():
    def body(b, x, row):
        centred = b.add("subtract", x, b.add("broadcast", row, shape=(64, 64), axes=(1,)))
        return [b.add("abs", centred), b.add("exp", centred)]

    assert kernels(body, X, tensor(64)) == [["broadcast", "subtract", op] for op in ("abs", "exp")]


def test_computing_again_does_not_snowball_along_a_chain():
    def body(b, x):
        results = []
        for _ in range(50):
            x = b.add("multiply", x, x)
            results.append(b.add("abs", x))
        return results

    assert sum(kernel.count("multiply") for kernel in kernels(body, X)) <= 3 * 50


def test_equal_kernels_are_compiled_once_and_their_memory_is_reused():
    def body(b, x):
        for _ in range(20):
            x = matmul(b, x, x)
        return x

    one, twenty = (
        generate(build(f, X).entry.body, host_target(), 1)
        for f in (lambda b, x: matmul(b, x, x), body)
    )
    assert twenty.llvm.count("define") == one.llvm.count("define")
    assert twenty.arena_bytes <= 2 * one.arena_bytes + 2 * X.bytes
