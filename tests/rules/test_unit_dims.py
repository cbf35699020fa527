import pytest

from programs import ops, reduce, tensor


def reshape(builder, x, *shape):
    return builder.add("reshape", x, shape=shape)


def shapes(module):
    return {node.type.shape for node in module.entry.body.nodes}


def test_unit_axes_fold_through_elementwise_ops(optimized):
    def body(b, x, y):
        total = b.add("add", reshape(b, x, 1, 4, 1, 5), reshape(b, y, 1, 4, 1, 5))
        return reshape(b, b.add("abs", total), 4, 5)

    assert ops(optimized(body, tensor(4, 5), tensor(4, 5))) == ["add", "abs"]


def test_an_elementwise_op_takes_the_unit_axes_of_its_neighbours(optimized):
    module = optimized(
        lambda b, x: reshape(b, b.add("abs", reshape(b, x, 9, 1)), 1, 9), tensor(1, 9)
    )
    assert ops(module) == ["abs"]


@pytest.mark.parametrize("axes", [[2], [0, 2], [0, 2, 3]])
def test_unit_axes_fold_through_a_reduce(optimized, axes):
    def body(b, x):
        return reshape(b, reduce(b, reshape(b, x, 1, 9, 16, 1), axes), 9)

    assert ops(optimized(body, tensor(9, 16))) == ["constant", "reduce"]


def test_a_reduce_of_a_unit_axis_is_no_reduce(optimized):
    def reduced(combiner, init):
        return ops(optimized(lambda b, x: reduce(b, x, [1], combiner, init), tensor(9, 1)))

    assert reduced("maximum", float("-inf")) == ["reshape"]
    assert sorted(reduced("add", 3.0)) == ["add", "constant", "reshape"]


def test_unit_axes_fold_through_a_broadcast(optimized):
    def body(b, x):
        wide = b.add("broadcast", reshape(b, x, 1, 4, 1), shape=(1, 3, 4, 5), axes=(0, 2, 3))
        return reshape(b, wide, 3, 4, 5)

    assert ops(optimized(body, tensor(4))) == ["broadcast"]


def test_a_transpose_of_unit_axes_is_a_reshape(optimized):
    module = optimized(
        lambda b, x: b.add("transpose", x, permutation=(1, 0, 3, 2)), tensor(1, 4, 5, 1)
    )
    assert ops(module) == ["reshape"]


def test_unit_axes_fold_through_a_transpose(optimized):
    def body(b, x):
        return reshape(b, b.add("transpose", reshape(b, x, 4, 1, 5), permutation=(1, 2, 0)), 5, 4)

    assert ops(optimized(body, tensor(4, 5))) == ["transpose"]


def test_unit_batching_contracting_and_free_axes_fold_through_a_dot(optimized):
    def body(b, x, y):
        x, y = reshape(b, x, 1, 4, 1, 5, 1), reshape(b, y, 5, 1, 1, 6)
        return reshape(b, b.add("dot", x, y, batch=((0,), (2,)), contract=((4, 3), (1, 0))), 4, 6)

    module = optimized(body, tensor(4, 5), tensor(5, 6))
    assert ops(module) == ["dot"] and shapes(module) == {(4, 5), (5, 6), (4, 6)}
