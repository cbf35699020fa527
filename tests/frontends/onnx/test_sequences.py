"""Sequences, and ops whose sizes depend on the values of constants."""

import numpy as np
import pytest

import eqsat

X = np.arange(10, dtype=np.float32).reshape(2, 5)
NUMBERS = """int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1},
    int64[3] parts = {1, 0, 4}"""
STEP = "body = step (int64 i, bool go, seq(float) s) => (bool go, seq(float) next)"


@pytest.fixture
def graph(load):
    def graph(nodes, inputs=""):
        return load(f"(float[2,5] x {inputs}) => (float y) <{NUMBERS}> {{ {nodes} }}")

    return graph


@pytest.mark.parametrize(
    ("nodes", "want"),
    [
        ("s = SplitToSequence<axis = -1>(x, two)  y = SequenceAt(s, last)", X[:, 4:]),
        ("s = SplitToSequence<axis = 1>(x, parts)  y = SequenceAt(s, two)", X[:, 1:]),
        ("s = SplitToSequence(x)  y = SequenceAt(s, zero)", X[:1]),
        ("s = SplitToSequence<keepdims = 0>(x, one)  y = SequenceAt(s, zero)", X[0]),
        ("s = SplitToSequence<keepdims = 0>(x, two)  y = SequenceAt(s, zero)", X),
        (
            "s = SplitToSequence<keepdims = 0>(x)"
            "y = ConcatFromSequence<axis = -1, new_axis = 1>(s)",
            X.T,
        ),
        ("s = SplitToSequence<axis = 1>(x, two)  t = Identity(s)  y = SequenceLength(t)", 3),
        (
            "s = SplitToSequence(x)  t = SequenceInsert(s, x, last)  u = SequenceErase(t, zero)"
            "y = ConcatFromSequence<axis = 0>(u)",
            X[[0, 1, 1]],
        ),
        (
            "n = Neg(x)  s = SequenceConstruct(x, n)  t = SequenceErase(s)"
            "y = ConcatFromSequence<axis = 0>(t)",
            X,
        ),
        (
            "s = SplitToSequence(x)  t = SequenceMap(s, s, x) <body = f (float a, float b, float c)"
            "=> (float d) { d = Sum(a, b, c) }>  y = SequenceAt(t, last)",
            2 * X[1] + X,
        ),
    ],
)
def test_sequence_ops(graph, nodes, want):
    np.testing.assert_array_equal(eqsat.interpret(graph(nodes), X), want, strict=True)


@pytest.mark.parametrize(("trips", "copies"), [("zero", 1), ("two", 3)])
def test_a_loop_appends(graph, trips, copies):
    module = graph(f"""empty = SequenceEmpty()
        all = Loop({trips}, , empty) <{STEP} {{ next = SequenceInsert(s, x) }}>
        more = SequenceInsert(all, x)
        y = ConcatFromSequence<axis = 0>(more)""")
    np.testing.assert_array_equal(eqsat.interpret(module, X), np.vstack([X] * copies))


def test_a_loop_of_unknown_length_carries_and_indexes_sequences(graph):
    nodes = f"""columns = SplitToSequence<axis = 1, keepdims = 0>(x)
        first = SequenceAt(columns, zero)
        start = SequenceConstruct(first, first)
        end = Loop(n, , start) <{STEP} {{
            at = Sub(last, i)
            column = SequenceAt(columns, at)
            newest = SequenceAt(s, last)
            next = SequenceConstruct(newest, column) }}>
        y = ConcatFromSequence<axis = 1, new_axis = 1>(end)"""
    program = eqsat.compile(graph(nodes, ", int64 n"))
    np.testing.assert_array_equal(program(X, np.array(3)), X[:, [3, 2]])


BRANCH = """s = SplitToSequence(x)
    t = If(flag) <then_branch = a () => (seq(float) s) {{}},
                  else_branch = b () => (seq(float) e) {{ {} }}>
    y = SequenceAt(t, last)"""


def test_a_branch_gives_a_sequence(graph):
    module = graph(BRANCH.format("n = Neg(x)  e = SplitToSequence(n)"), ", bool flag")
    for flag, want in (True, X[1:]), (False, -X[1:]):
        np.testing.assert_array_equal(eqsat.interpret(module, X, np.array(flag)), want)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SplitToSequence(x)", "outputs must be tensors"),
        ("s = SplitToSequence(x)  y = Relu(s)", "cannot be a sequence of f32"),
        ("y = SequenceLength(x)", "cannot be a tensor"),
        ("s = SplitToSequence(x)  y = SequenceAt(s, two)", "outside a sequence of 2"),
        ("s = SplitToSequence(x, zero)  y = SequenceLength(s)", "must be positive"),
        ("s = SequenceConstruct(x, two)  y = SequenceLength(s)", "cannot hold"),
        ("s = SplitToSequence<axis = 1>(x, two)  y = SequenceAt(s, n)", "of one shape"),
        ("s = SplitToSequence(x)  t = SequenceErase(s, n)  y = SequenceLength(t)", "constant"),
        (BRANCH.format("e = SequenceErase(s)"), "length of a sequence"),
        (
            f"e = SequenceEmpty()  t = Loop(n, , e) <{STEP} {{ next = SequenceInsert(s, x) }}>"
            "y = SequenceLength(t)",
            "changes with each trip",
        ),
        ("y = Unique(x)", "depends on data"),
    ],
)
def test_what_is_not_static_is_refused(graph, nodes, message):
    with pytest.raises(eqsat.Error, match=message):
        graph(nodes, ", int64 n, bool flag")


MASK = "all = Range(zero, size, one)  rest = Mod(all, step)  mask = Equal(rest, one)"
LARGE = "int64 zero = {0}, int64 one = {1}, int64 size = {5000}, int64 step = {3}"


def test_a_large_constant_selects_from_data(load):
    module = load(f"""(float[5000] x) => (float y, float z) <{LARGE}> {{ {MASK}
        y = Compress(x, mask)  at = NonZero(mask)  z = Gather(x, at) }}""")
    x = np.arange(5000, dtype=np.float32)
    y, z = eqsat.compile(module)(x)
    assert (y.tolist(), z.tolist()) == (x[1::3].tolist(), [x[1::3].tolist()])


def test_a_large_constant_is_known_within_a_branch(load):
    module = load(f"""(float[5000] x, bool flag) => (float y) <{LARGE}> {{ {MASK}
        y = If(flag) <then_branch = a () => (float t) {{ t = Compress(x, mask) }},
            else_branch = b () => (float e) {{ n = Neg(x)  e = Compress(n, mask) }}> }}""")
    x = np.arange(5000, dtype=np.float32)
    np.testing.assert_array_equal(eqsat.interpret(module, x, np.array(False)), -x[1::3])


def test_a_size_may_follow_from_an_op_of_several_results(load):
    module = load("""(float[6] x) => (float y) <int64[3] sizes = {2, 1, 3}, int64[1] k = {2}> {
        shape, at = TopK(sizes, k)  y = Reshape(x, shape) }""")
    assert module.entry.body.result_types[0].shape == (3, 2)


def test_unique_keeps_the_order_of_first_occurrence(load):
    module = load("""() => (float y, int64 first, int64 which, int64 counts)
        <float[6] x = {2, 1, 1, 3, 4, 3}> { y, first, which, counts = Unique<sorted = 0>(x) }""")
    want = [[2, 1, 3, 4], [0, 1, 3, 4], [0, 1, 1, 2, 3, 2], [1, 2, 2, 1]]
    assert [x.tolist() for x in eqsat.interpret(module)] == want
