"""Attention in sections equals the whole, for the masks that people write and at NaN too."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import generate
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.work import step_count
from eqsat.optimizer.offers.causal import sections
from eqsat.optimizer.offers.causal.hidden import Fill, HiddenParts
from eqsat.optimizer.offers.causal.places import Place
from eqsat.optimizer.offers.offer import Offers
from eqsat.runtime.jit import host_target
from programs import build, module_of, tensor

EXACT, IF_FINITE = sections.CAUSAL, sections.CAUSAL_IF_FINITE
LOWEST = np.finfo(np.float32).min


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def tri(s, k=0):
    return np.tri(*s.shape[-2:], k, dtype=bool)


def attention(mask):
    return lambda q, k, v, kept: softmax(mask(q @ k.mT / 2, kept)) @ v


def arguments(queries, keys, width=4):
    generator = np.random.default_rng(0)
    xs = [generator.standard_normal((2, n, width), np.float32) for n in (queries, keys, keys)]
    return *xs, np.arange(keys) % 7 > 0


MASKS = {
    "select": (lambda s, _: np.where(tri(s), s, -np.inf), EXACT),
    "fill": (lambda s, _: np.where(~tri(s), -np.inf, s), EXACT),
    "past": (lambda s, _: np.where(tri(s, 5), s, -np.inf), EXACT),
    "strict": (lambda s, _: np.where(tri(s, -3), s, -np.inf), EXACT),
    "padded": (lambda s, kept: np.where(tri(s) & kept, s, -np.inf), EXACT),
    "added": (lambda s, _: s + np.where(tri(s), 0, -np.inf).astype("f4"), IF_FINITE),
    "finite": (lambda s, _: np.where(tri(s), s, LOWEST), IF_FINITE),
    "finite_and_padded": (lambda s, kept: np.where(tri(s) & kept, s, LOWEST), None),
    "finite_and_strict": (lambda s, _: np.where(tri(s, -1), s, LOWEST), None),
    "small_fill": (lambda s, _: np.where(tri(s), s, -1e4), None),
    "future": (lambda s, _: np.where(tri(s), -np.inf, s), None),
    "either": (lambda s, kept: np.where(tri(s) | kept, s, -np.inf), None),
}


def in_sections(module):
    sections.offer_causal_sections(offers := Offers(module.entry.body, [EXACT, IF_FINITE]))
    return module_of(offers.taken()), {name for name, *_ in offers.equal}


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr(sections, "_FEWEST_QUERIES", 64)


@pytest.mark.parametrize("name", MASKS)
def test_the_sections_equal_the_whole(name, short):
    (mask, builtin), (q, k, v, kept) = MASKS[name], arguments(253, 258)
    if builtin == EXACT:
        v[0, 250, 1], v[1, 100, 2], k[0, 200, 0], q[1, 7, 0] = np.inf, np.nan, np.nan, np.inf
    module = eqsat.trace(attention(mask), q, k, v, kept)
    form, used = in_sections(module)
    assert used == {builtin} - {None}
    got, want = (eqsat.interpret(each, q, k, v, kept) for each in (form, module))
    assert np.isfinite(want).any()
    np.testing.assert_allclose(got, want, atol=1e-6)


def test_weights_on_the_right_and_a_late_division(short):
    def function(q, k, v, _):
        scores = np.where(tri(q @ k.mT).T, k @ q.mT, -np.inf)
        weights = np.exp(scores - scores.max(-2, keepdims=True))
        return v.mT @ weights / weights.sum(-2, keepdims=True)

    xs = arguments(250, 250)
    form, used = in_sections(eqsat.trace(function, *xs))
    assert used == {EXACT}
    assert all(x.tensor.size < 2 * 250**2 for x in form.entry.body.nodes if x.tensor.dtype.is_float)
    np.testing.assert_allclose(eqsat.interpret(form, *xs), function(*xs), atol=1e-5)


@pytest.mark.parametrize("shift", [-2, 0, 3])
@pytest.mark.parametrize("direction", ["LT", "LE", "GT", "GE"])
@pytest.mark.parametrize("is_swapped", [False, True])
def test_every_comparison_of_positions(direction, shift, is_swapped):
    def mask(b, value):
        x = Tensor(b, value)
        left, right = (x.iota(0) + shift, x.iota(1))[:: -1 if is_swapped else 1]
        return left.op("compare", right, direction=direction).value

    module = build(mask, tensor(9, 9))
    body = module.entry.body
    hidden = HiddenParts(body).of(Place(body.results[0], 0, 1))
    visible = np.tri(9, 9, hidden.offset, bool)
    expected = visible if hidden.fill is Fill.FALSE else ~visible
    np.testing.assert_array_equal(eqsat.interpret(module, np.zeros((9, 9), "f4")), expected)


def products(module):
    body = module.entry.body
    return sum(step_count(x, body.operand_types(x)) for x in body.nodes if x.op == "dot")


@pytest.mark.parametrize("fast_math", [False, True])
def test_the_optimizer_skips_a_third_of_the_products(fast_math):
    xs = arguments(1024, 1024, 32)
    function = attention(MASKS["finite" if fast_math else "select"][0])
    module = eqsat.trace(function, *xs)
    optimized = eqsat.optimize(module, cost="cpu", fast_math=fast_math).module
    assert products(optimized) < 0.67 * products(module)
    assert generate(optimized.entry.body, host_target(), 1).arena_bytes < 2 << 20
    np.testing.assert_allclose(eqsat.compile(optimized)(*xs), function(*xs), atol=1e-5)
