"""linalg.generic gives what its loops would, as the ops that rules and kernels serve."""

import itertools

import numpy as np
import pytest
from linalg_programs import assert_gives, generic

import eqsat
from programs import ops

BODIES = {
    "sum": ("%t = arith.addf %a, %b : f32 %u = arith.addf %c, %t", lambda a, b, c, i: c + a + b),
    "dot": ("%t = arith.mulf %a, %b : f32 %u = arith.addf %t, %c", lambda a, b, c, i: c + a * b),
    "max": ("%u = arith.maximumf %a, %c", lambda a, b, c, i: max(a, c)),
    "last": ("%u = arith.subf %a, %b", lambda a, b, c, i: a - b),
    "ordered": (
        "%n = linalg.index 0 : index %m = arith.index_cast %n : index to i8 "
        "%f = arith.sitofp %m : i8 to f32 %t = arith.mulf %a, %f : f32 %u = arith.subf %t, %c",
        lambda a, b, c, i: a * i - c,
    ),
}
INDICES = [*"ijkijk", "0", "1", "i + j", "2 * j + 1", "3 - k", "(i + k) floordiv 2", "j mod 2"]


def python(indices):
    text = "".join(f"{x}," for x in indices)
    return f"({text})".replace("floordiv", "//").replace("mod", "%")


@pytest.mark.parametrize("seed", range(150))
def test_random_maps_agree_with_loops(seed):
    rng = np.random.default_rng(seed)
    extents = rng.choice([1, 2, 3, 4], 3)
    points = [dict(zip("ijk", p, strict=True)) for p in itertools.product(*map(range, extents))]
    whole = list(rng.permutation([*"ijk"]))
    maps = [whole, list(rng.choice(INDICES, rng.integers(4)))][:: rng.choice([1, -1])]
    maps.append(list(rng.permutation([*"ijk01"])[: rng.integers(5)]))
    places = [[eval(python(each), {}, point) for point in points] for each in maps]
    arrays = [rng.integers(-3, 4, np.max(at, 0).astype(int) + 1).astype("f4") for at in places]
    body, step = list(BODIES.values())[seed % len(BODIES)]
    want = np.array(arrays[2])
    for point, a, b, c in zip(points, *places, strict=True):
        want[c] = step(arrays[0][a], arrays[1][b], want[c], point["i"])
    text = generic("ijk", list(map(", ".join, maps)), arrays, f"{body} : f32 linalg.yield %u : f32")
    assert_gives(text, arrays, want, native=seed < 10)


def started_from(number, text):
    """With the output filled first."""
    type = text.split("outs(")[1].split(")")[0].split(" : ")[1]
    name = text.split("outs(")[1].split(" ")[0]
    fill = f"""%s = arith.constant {number} : f32
      %filled = linalg.fill ins(%s : f32) outs({name} : {type}) -> {type}
      %r:1 ="""
    return text.replace(f"outs({name}", "outs(%filled").replace("%r:1 =", fill)


@pytest.mark.parametrize(
    ("body", "maps", "expected"),
    [
        ("dot", ["k, i", "j, k", "i, j"], ["dot"]),
        ("dot", ["i, j, k", "k, j", "i"], ["dot"]),
        ("dot", ["i, j, k", "i", "i, j"], ["broadcast", "multiply", "reduce"]),
        ("max", ["i, j, k", "", "i, k, 0"], ["reduce", "maximum", "reshape"]),
        ("last", ["i, j, k", "i, j, k", "i, j, k"], ["subtract"]),
    ],
)
def test_simple_bodies_become_simple_ops(body, maps, expected):
    sizes = {"i": 2, "j": 3, "k": 4, "0": 1}
    arrays = [np.ones([sizes[x] for x in each if x in sizes], "f4") for each in maps]
    text = generic("ijk", maps, arrays, f"{BODIES[body][0]} : f32 linalg.yield %u : f32")
    assert [op for op in ops(eqsat.parse(started_from(0.0, text))) if op != "constant"] == expected


def hard_rows():
    numbers = [np.nan, -np.inf, 0.0, 1.0, np.inf]
    rows = np.array(list(itertools.product(numbers, repeat=4)), "f4")
    return rows[:, 0].copy(), rows[:, 1:].copy()


@pytest.mark.parametrize(("op", "predicate"), [("maximum", "ogt"), ("minimum", "olt")])
def test_argmax_takes_the_first_best_before_any_nan(op, predicate):
    start, x = hard_rows()
    arrays = [x, start, np.full(len(x), -1, "i4")]
    body = f"""%j = linalg.index 1 : index
      %n = arith.index_cast %j : index to i32
      %best = arith.{op}f %a, %b : f32
      %better = arith.cmpf {predicate}, %a, %b : f32
      %at = arith.select %better, %n, %c : i32
      linalg.yield %best, %at : f32, i32"""
    best, at = arrays[1:]
    for j, column in enumerate(x.T):
        at = np.where(column > best if op == "maximum" else column < best, j, at)
        best = getattr(np, op)(column, best)
    text = generic("ij", ["i, j", "i", "i"], arrays, body, outputs=2)
    assert "while" not in ops(eqsat.parse(text))
    assert_gives(text, arrays, (best, at), native=True)


def test_maxnum_reduces_without_its_nans():
    start, x = hard_rows()
    body = "%u = arith.maxnumf %a, %b : f32 linalg.yield %u : f32"
    text = generic("ij", ["i, j", "i"], [x, start], body)
    assert "while" not in ops(eqsat.parse(text))
    assert_gives(text, [x, start], np.fmax(start, np.fmax.reduce(x, 1)), native=True)


def test_one_output_may_reduce_while_another_does_not():
    arrays = x, _, start = [np.arange(6, dtype="f4").reshape(2, 3)] * 2 + [np.ones(2, "f4")]
    body = "%t = math.exp %a : f32 %u = arith.addf %t, %c : f32 linalg.yield %t, %u : f32, f32"
    text = generic("ij", ["i, j", "i, j", "i"], arrays, body, outputs=2)
    assert_gives(text, arrays, (np.exp(x), start + np.exp(x).sum(1)))
    with pytest.raises(eqsat.Error, match="must each be a plain reduction"):
        eqsat.parse(text.replace("yield %t", "yield %u"))


def test_a_body_may_wrap_its_scalars_in_tensors():
    """As stablehlo-legalize-to-linalg leaves a reduction."""
    body = """%t = tensor.from_elements %a : tensor<f32>
      %s = tensor.extract %t[] : tensor<f32>
      %u = arith.addf %s, %b : f32
      linalg.yield %u : f32"""
    arrays = [np.ones((2, 3), "f4"), np.float32([3, 4])]
    text = generic("ij", ["i, j", "i"], arrays, body)
    assert "reduce" in ops(eqsat.parse(text))
    assert_gives(text, arrays, np.float32([6, 7]))


def test_loops_without_trips_leave_the_output():
    arrays = [np.ones((2, 0), "f4"), np.float32([3, 4])]
    text = generic("ij", ["i, j", "i"], arrays, "linalg.yield %a : f32")
    assert_gives(text, arrays, arrays[1])
