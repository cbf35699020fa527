"""A random program reports a fault just if the interpreter meets an index out of range."""

from unittest.mock import patch

import numpy as np
from hypothesis import given

from eqsat.compiled.bounds.checks import with_bounds_checks
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.verify import verify
from eqsat.reference import interpreter
from programs import assert_identical, random_program, seeds


def is_out_of_range(op, operands, attrs):
    if op in ("dynamic_slice", "dynamic_update_slice"):
        sizes = attrs["sizes"] if op == "dynamic_slice" else operands[1].shape
        starts = dict(enumerate(operands[len(operands) - len(sizes) :]))
    elif op in ("gather", "scatter", "scatter_with"):
        numbers, indices = Indexing.of(attrs), operands[len(operands) // 2]
        vectors = indices[..., None] if numbers.index_axis == indices.ndim else indices
        starts = dict(
            zip(numbers.index_map, np.moveaxis(vectors, numbers.index_axis, 0), strict=True)
        )
        sizes = [1] * operands[0].ndim
        for axis, theirs in zip(numbers.spanned(len(sizes)), numbers.window, strict=True):
            sizes[axis] = attrs["sizes"][axis] if op == "gather" else operands[-1].shape[theirs]
    else:
        return False
    shape = operands[0].shape
    return any(
        not 0 <= start <= shape[axis] - sizes[axis]
        for axis, along in starts.items()
        for start in along.ravel().tolist()
    )


@given(seeds)
def test_a_fault_is_reported_just_if_an_index_is_out_of_range(seed):
    module, arguments = random_program(seed)
    body = module.entry.body
    with patch.object(interpreter, "evaluate", wraps=interpreter.evaluate) as spy:
        want = interpreter.run_region(body, arguments)
    has_fault = any(is_out_of_range(*call.args) for call in spy.call_args_list)
    if (checked := with_bounds_checks(body)) is None:
        assert not has_fault
        return
    verify(checked)
    *results, fault = interpreter.run_region(checked, arguments)
    assert bool(fault[0]) == has_fault
    if not has_fault:
        assert_identical(tuple(results), tuple(want))
