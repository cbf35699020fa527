"""Every offer for a random loop, rolled or unrolled, equals it in the interpreter.

The data are integers, whose arithmetic is exact in any order.
"""

import random
from collections import Counter
from functools import reduce

import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.ir.builder import Builder
from eqsat.ir.building.slicing import index_select
from eqsat.ir.building.tensor import Tensor, region_of, stack
from eqsat.ir.graph import Region
from eqsat.ir.types import DType
from eqsat.ir.verify import verify
from eqsat.optimizer.control_flow.simplify import simplified
from eqsat.optimizer.offers.catalog import offered, with_siblings_batched
from eqsat.optimizer.offers.loops import bundles, distribution, offering
from eqsat.optimizer.offers.loops.vectorizing.lanes import Lanes, Unbatchable
from eqsat.optimizer.offers.loops.vectorizing.vectorizer import Vectorizer
from eqsat.reference.interpreter import run_region
from programs import assert_identical, random_program, seeds, tensor

BUILTINS = [rule for rule in eqsat.default_rules() if rule.file == "loops.rules"]
ROWS, WIDTH = 9, 3
TABLE, VECTOR, SQUARE = (tensor(*s, dtype="i32") for s in ((ROWS, WIDTH), (WIDTH,), (WIDTH, WIDTH)))
STATE, CAPTURES = (TABLE, TABLE, VECTOR, VECTOR, SQUARE), (TABLE, SQUARE)


def dot(x, y, left, right):
    return x.op("dot", y, batch=((), ()), contract=((left,), (right,)))


def scatter(x, index, update, axis, combiner):
    numbers = {"window": (0,), "collapsed": (axis,), "index_map": (axis,), "index_axis": 0}
    return x.op("scatter", index.reshape(1), update, batch=((), ()), combiner=combiner, **numbers)


class Body:
    """One trip. `i` is a traced counter, or a Python integer if the loop is unrolled."""

    def __init__(self, seed, i, state, captures, outer=None):
        self.rng, self.i, self.outer = random.Random(seed), i, outer
        self.state, self.captures = list(state), captures
        self.vectors = []

    def index(self):
        rng, (table, _) = self.rng, self.captures
        i = self.outer if self.outer and rng.random() < 0.4 else self.i
        scale, offset = rng.choice([(1, 0)] * 8 + [(1, 1), (1, -1), (2, 0), (-1, 6), (0, 2)])
        i = i * scale + offset
        if isinstance(i, int):
            return table.full(i)
        i = i.convert(DType.i32)
        match rng.randrange(12):
            case 0:
                return (i < 0).select(i + ROWS, i)
            case 1:
                return (i * i).op("remainder", i.like(7))
            case 2:
                return table.op("dynamic_slice", i, i.like(0), sizes=(1, 1)).reshape()
        return i

    def row(self, x):
        i, rows = self.index(), self.rng.choice([1, 1, 1, 2])
        if isinstance(self.i, int) and i.literal and 0 <= i.literal.data < ROWS:
            return x.at(0, int(i.literal.data))
        if self.rng.random() < 0.3:
            return index_select(x, i, 0)
        return x.op("dynamic_slice", i, i.like(0), sizes=(rows, WIDTH)).at(0, rows - 1)

    def vector(self, depth=2):
        rng, (table, matrix) = self.rng, self.captures
        kind = rng.randrange(9) if depth else 8
        if kind < 2:
            x = dot(self.vector(depth - 1), matrix, 0, kind)
        elif kind == 2:
            x = dot(matrix, self.vector(depth - 1), 1, 0)
        elif kind == 3:
            x = self.vector(depth - 1).op(rng.choice(["add", "maximum"]), self.vector(depth - 1))
        elif kind == 4:
            joined = self.vector(0).op("concatenate", rng.choice(self.state[2:4]), axis=0)
            x = dot(joined, table.slice(0, 0, 2 * WIDTH), 0, 0)
        elif kind == 5 and self.vectors:
            x = rng.choice(self.vectors)
        elif (source := rng.random()) < 0.1:
            x = rng.choice(self.state[2:4])
        else:
            x = self.row(rng.choice(self.state[:2]) if source < 0.25 else table)
        self.vectors.append(x)
        return x

    def write(self, x):
        i, update = self.index(), self.vector()
        match self.rng.randrange(6):
            case 0 | 1:
                return scatter(x, i, update, 0, self.rng.choice(["replace", "add", "maximum"]))
            case 2:
                old = x.op("dynamic_slice", i, i.like(0), sizes=(1, WIDTH))
                update = old - update.reshape(1, WIDTH)
                return x.op("dynamic_update_slice", update, i, i.like(0))
            case 3:
                return x.op("dynamic_update_slice", stack([update, -update], 0), i, i.like(0))
        return x.op("dynamic_update_slice", update.reshape(1, WIDTH), i, i.like(0))

    def combine(self, s, term):
        rng = self.rng
        match rng.randrange(9):
            case 4:
                return s + term / 3
            case 0:
                return term
            case 1:
                return (term > 0).select(s + term, s)
            case 2:
                return s - term + term * term
            case 3:
                return term - s
        return s.op(rng.choice(["add", "add", "add", "subtract", "minimum", "multiply"]), term)

    def outer_product(self):
        x, y = (self.vector(1).broadcast(SQUARE.shape, [axis]) for axis in (0, 1))
        scale = self.rng.choice([1, self.captures[1], self.vector(0).at(0, 0)])
        return (x * scale * y).transpose(self.rng.choice([(0, 1), (1, 0)]))

    def run(self):
        for _ in range(self.rng.choice([1, 1, 2, 3])):
            at = self.rng.randrange(len(STATE) + (not self.outer and not isinstance(self.i, int)))
            if at == len(STATE):
                self.state = loop(self.rng.random(), self.state, self.captures, self.i)
            elif at < 2:
                self.state[at] = self.write(self.state[at])
            else:
                term = self.vector() if at < 4 else self.outer_product()
                self.state[at] = self.combine(self.state[at], term)
        return self.state


def bounds(rng):
    step = rng.choice([1, 1, 1, 2, -1])
    start = rng.choice([0, 0, 1, -2]) if step > 0 else rng.choice([8, 5])
    return start, start + step * rng.choice([0, 1, 2, 3, 4, 4, 5, 9, 11]), step


def loop(seed, state, captures, outer=None):
    rng = random.Random(seed)
    start, stop, step = bounds(rng)
    direction = rng.choice(["NE", "LT" if step > 0 else "GT"])
    counter = state[0].full(start, dtype=rng.choice([DType.i8, DType.i32, DType.i64]))
    operands = [counter, *state, *captures, *([outer] if outer else [])]
    types = [operand.type for operand in operands]

    def body(i, *rest):
        size = len(STATE)
        return [
            i + step,
            *Body(rng.random(), i, rest[:size], rest[size:][:2], *rest[size + 2 :]).run(),
        ]

    condition = region_of(lambda i, *_: [i.op("compare", i.like(stop), direction=direction)], types)
    return counter.results("while", *operands[1:], regions=(condition, region_of(body, types)))[1:]


def unrolled(seed, state, captures):
    rng = random.Random(seed)
    seed, rows = rng.random(), []
    for i in range(*bounds(rng)):
        state = (body := Body(seed, i, state, captures)).run()
        rows.append(body.vector())
    if not rows:
        return state
    return [*state, rng.choice([stack(rows, 0), stack(rows, 1), reduce(Tensor.__add__, rows)])]


def check(make, seed):
    """Gives the builtins that were used."""
    size, types = len(STATE), STATE + CAPTURES
    region = simplified(region_of(lambda *xs: make(seed, xs[:size], xs[size:]), types))
    rng = np.random.default_rng(seed)
    arguments = [rng.integers(-3, 10, type.shape, np.int32) for type in types]
    nodes, equalities = offered(region, BUILTINS)
    pairs = tuple(value for _, *pair in equalities for value in pair)
    verify(both := Region(region.parameters, region.nodes + nodes, pairs))
    values = run_region(both, arguments)
    assert_identical(tuple(values[1::2]), tuple(values[::2]), f"seed {seed}")
    batched, used = with_siblings_batched(region, BUILTINS, will_be_cut=True)
    if used:
        got, want = (tuple(run_region(each, arguments)) for each in (batched, region))
        assert_identical(got, want, f"seed {seed}")
    return {*used, *(name for name, *_ in equalities)}


@pytest.fixture
def small_loops_count(monkeypatch):
    monkeypatch.setattr(distribution, "_LEAST_PRODUCT", 0)
    monkeypatch.setattr(bundles, "_FEWEST_WITHOUT_PRODUCT", 0)


@pytest.mark.usefixtures("small_loops_count")
def test_every_offer_equals_its_loop():
    used = Counter(name for seed in range(160) for name in check(loop, seed))
    kinds = "batch_independent_trips", "accumulation_as_reduce", "batch_before_loop"
    assert min(used[name] for name in (*kinds, "batch_after_loop")) >= 2


@pytest.mark.usefixtures("small_loops_count")
def test_every_offer_in_blocks_equals_its_loop(monkeypatch):
    def has_loop(form, _):
        return any(node.op == "while" for node in form)

    monkeypatch.setattr(offering, "fits_in_memory", has_loop)
    monkeypatch.setattr(offering, "block_size", lambda _, count: 2 + count % 2)
    assert sum("batch_independent_trips" in check(loop, seed) for seed in range(200, 320)) >= 3


@pytest.mark.usefixtures("small_loops_count")
def test_every_offer_equals_its_unrolled_loop():
    used = Counter(name for seed in range(80) for name in check(unrolled, seed))
    assert min(used["batch_siblings"], used["accumulation_as_reduce"]) >= 5


@given(seeds)
def test_a_vectorized_program_gives_each_trip_its_own_result(seed):
    module, arguments = random_program(seed, odd=False)
    body, rng = module.entry.body, random.Random(seed)
    varies = [rng.random() < 0.6 for _ in arguments]
    stacks = [
        np.stack([0 * x, x]).astype(x.dtype) if v else x
        for x, v in zip(arguments, varies, strict=True)
    ]
    builder = Builder(t.with_shape(x.shape) for t, x in zip(body.parameters, stacks, strict=True))
    lanes = [Lanes(Tensor(builder, at), each) for at, each in enumerate(varies)]
    try:
        results = Vectorizer(builder, 2).inline(body, lanes)
    except Unbatchable:
        return
    verify(batched := builder.finish([result.spread(2).value for result in results]))
    got = tuple(x[1, ...] for x in run_region(batched, stacks))
    assert_identical(got, tuple(run_region(body, arguments)))
