"""The ranges of integers decide comparisons, but not where a value may wrap around."""

import numpy as np
import pytest
from spellings import FRONT_ENDS, Case, F, I, check, gone, module_from, op_counts

import eqsat
from programs import tensor

BYTES, IDS = tensor(96, 80, dtype="ui8"), tensor(5000, dtype="i32")
DECIDED, OPEN = gone("compare select"), {"compare": 1}


def wide(x):
    return x.astype(np.int32)


CASES = {
    "clipped": Case(lambda xp, i: xp.clip(i, 0, 9) < 10, [I], DECIDED),
    "at_the_bound": Case(lambda xp, i: xp.clip(i, 0, 9) < 9, [I], OPEN),
    "masked": Case(lambda xp, i: xp.where((i & 7) >= 0, i, 0), [I], DECIDED),
    "shifted": Case(lambda xp, i: (i >> 24) < 128, [I], DECIDED),
    "remainder": Case(lambda xp, i: i % 7 == 7, [I], DECIDED),
    "widened": Case(lambda xp, b: wide(b) * wide(b) + 1 > 0, [BYTES], DECIDED),
    "negated": Case(lambda xp, b: -wide(b) <= 0, [BYTES], DECIDED),
    "counted": Case(lambda xp, x: (x > 0).sum(1, dtype=np.int32) <= 80, [F], DECIDED),
    "joined": Case(lambda xp, i, b: xp.concatenate([i & 3, wide(b)]) < 256, [I, BYTES], DECIDED),
    "sum_wraps": Case(lambda xp, i: xp.maximum(i, 0) + 1 > 0, [I], OPEN),
    "abs_wraps": Case(lambda xp, i: abs(i) >= 0, [I], OPEN),
    "narrowing_wraps": Case(lambda xp, i: (i & 255).astype(np.int8) >= 0, [I], OPEN),
    "needless_clip": Case(lambda xp, b: xp.clip(wide(b), 0, 255), [BYTES], gone("maximum minimum")),
    "needless_abs": Case(lambda xp, i: abs(i & 15) % 16, [I], gone("abs remainder")),
    "floor_division": Case(lambda xp, b: wide(b) // 3, [BYTES], DECIDED),
    "index_is_not_negative": Case(lambda xp, x, i: x[i & 63], [F, IDS], DECIDED),
    "index_is_in_bounds": Case(
        lambda xp, x, i: xp.take(x, xp.clip(i, 0, 95), axis=0), [F, IDS], DECIDED
    ),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", CASES)
def test_what_is_left(name, front_end):
    check(front_end, CASES[name])


@pytest.mark.parametrize(("fact", "selects"), [("range(0, 95)", 0), ("range(-1, 95)", 1)])
def test_an_assumed_range_drops_the_wrapping_of_indices(fact, selects):
    module = module_from("jax", lambda _, x, i: x[i, 0], [F, IDS])
    assert op_counts(eqsat.optimize(module, assume={1: fact}).module)["select"] == selects
