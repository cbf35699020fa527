"""Wrong rules that small random instances would not expose."""

import pytest

import eqsat
from eqsat.checking.check import check_rule

FAST = "requires fast_math"
SUM = 'reduce({}, 0, a, "add")'
COUNT = f"{SUM.format('convert(x: bool, i32)')} => convert({SUM.format('convert(x, {})')}, i32)"
FAULTS = {
    # At high ranks.
    "rank 5": ": reverse(x, a) => x if rank(x) == 5 or a == []",
    "rank 6": ": -(-(x: f32)) => x * const splat([1, -1][rank(x) // 6], x)",
    "axis 5": """: reverse(x, a) => reverse(x, a - [5])""",
    "four reduced axes": """: reduce(x: signed, 0, a, "add")
        => reduce(x, 0, a, ["add", "or"][[0, 1][len(a) > 3]])""",
    # On long axes.
    "iota wraps": ': compare(iota(s, a, t): integer, 0, "LT") => 0',
    "iota rounds": """: convert(iota(s, a, t): float, i32) => iota(s, a, i32)""",
    "iota rounds in f16": """: convert(iota(s, a, f16), i32) => iota(s, a, i32)""",
    "count in i8": ": " + COUNT.format("i8"),
    "count in ui8": ": " + COUNT.format("ui8"),
    "count in bf16": ": " + COUNT.format("bf16"),
    "count in f16": ": " + COUNT.format("f16"),
    "count in i16": ": " + COUNT.format("i16"),
    "count under fast math": f"{FAST}: " + COUNT.format("i8"),
    "guard off by one": """: compare(iota([n], 0, i8), 0, "LT") => 0 if n <= 129""",
    "narrow index": """: dynamic_slice(x: [n], i: i32, sizes=s)
        => dynamic_slice(x, convert(minimum(maximum(i, 0), const splat(n, i)), i8), sizes=s)""",
    "count that rounds": f""": convert({SUM.format("convert(x: bool, bf16)")}, f32)
        => {SUM.format("convert(x, f32)")}""",
    "count by a dot": """: dot(convert(x: bool, i32), convert(y: bool, i32), b, c)
        => convert(dot(convert(x, i8), convert(y, i8), b, c), i32)""",
    "count wraps to zero": f""": compare({SUM.format("convert(x: bool, ui8)")}, 0, "NE")
        => reduce(x, 0, a, "or")""",
    "count in a window": """: reduce_window(convert(x: bool, i32), 0, w, s, l, h, b, d, "add")
        => convert(reduce_window(convert(x, i8), 0, w, s, l, h, b, d, "add"), i32)""",
    "limit off by one": ': compare(iota([n], 0, t): signed, 0, "GE") => 1 if holds(t, n - 2)',
    # At larger attributes.
    "stride": """: slice(x: [n], [s], [l], [t]) => slice(x, [s], [s + u * (m - 1) + 1], [u])
        let u = min(t, 3) let m = size(result) if m > 0""",
    # Where the right side rounds.
    "cube": ": ((x: f32) * x) * x => power(x, 3)",
    "expm1": ": expm1(x: float) => exp(x) - 1",
    "log1p": ": log1p(x: f64) => log(x + 1)",
    "logistic by tanh": ": logistic(x: f32) => tanh(x * 0.5) * 0.5 + 0.5",
    "erfc": ": erfc(x: f32) => 1 - erf(x)",
    "hidden in noise": f"{FAST}: -(-(x: f32)) => (x + 65536) - 65536 + 0.001",
    "hidden in a function": f"{FAST}: sqrt(x: f32) => (sqrt(x) * 1.001 + exp(x + 9)) - exp(x + 9)",
    # Beyond the rule's numbers.
    "clip": f"{FAST}: minimum(x: float, 6) => x",
    "far clip": f"{FAST}: maximum(x: f32, -1e30) => x",
    "clip by a constant": f"{FAST}: minimum(x: f32, const c) => x if is_splat(c) and scalar(c) > 9",
    "epsilon": f"{FAST}: (x: f32) + 1e-12 => x",
    "floor of a norm": f"{FAST}: maximum(abs(x: float), 1e-6) => abs(x)",
    "integer clip": f"{FAST}: minimum(x: i32, 100000) => x",
    "clip inside a sum": f"{FAST}: {SUM.format('minimum(x: f32, 50)')} => {SUM.format('x')}",
    "large, unnamed": f"{FAST}: tanh((x: f32) / 1024) * 1024 => x",
    "a period": f"{FAST}: (x: f32) % 360 => x % 720",
    "a tie": f'{FAST}: compare((x: f32) + 1, y, "LT") => compare(x + 1, y, "LE")',
    "one number": ': select(compare(x: i32, 12345, "EQ"), y, x) => x',
    "neighbor": ': compare(x: i64, 1000, "GT") => compare(x, 1001, "GT")',
    # At a few values.
    "overflow": ": ((x: float) * 2) * 0.5 => x",
    "least integer": ': compare(abs(x: signed), 0, "GE") => 1',
    "magic number": """: (x: ui16) / 7
        => convert(shift_right_logical(convert(x, ui32) * 9363, 16), ui16)""",
    "one value of 65536": ': compare((x: ui16) * 12345, 4321, "EQ") => 0',
    "one pair of bytes": """: compare(xor((x: ui8) * 77, 5), y, "EQ")
        and compare(y * 3, 200, "EQ") => 0""",
    "round by adding": ": round_nearest_afz(abs(x: f16)) => floor(abs(x) + 0.5)",
    "through f32": ": convert(convert(x: i32, f32), i32) => x",
    "through f64": ": convert(convert(x: i64, f64), i64) => x",
    "double rounding": ": convert(convert(x: f32, f16), bf16) => convert(x, bf16)",
    "one value in a view": ': transpose(compare((x: i16) * 321, 4321, "EQ"), p) => 0',
    "one value of 32 bits": ': compare((x: ui32) * 3, 1, "EQ") => 0',
    "one constant": """: (x: ui8) / const c => convert(shift_right_logical(
        convert(x, ui32) * const eval(4096 / convert(c, ui32) + 1), 12), ui8)
        if is_splat(c) and 0 < scalar(c) <= 23""",
    "a tie of f32": ": convert(convert(x: i64, f64), f32) => convert(x, f32)",
    "one type": ": -(-(x: integer)) => x + const splat([0, 1][dtype(x) == ui16], x)",
    "one alternative": ": abs(x) => x if size(x) == 0 or (rank(x) == 3 and dtype(x) == i16)",
}
SOUND = [
    ": maximum(x: complex, y) => maximum(y, x)",
    f"{FAST}: expm1(x: float) => exp(x) - 1",
    f"{FAST}: logistic(x: float) => tanh(x * 0.5) * 0.5 + 0.5",
    f"{FAST}: ((x: float) + y) - y => x",
    f"""{FAST}: ((x: float) + const a) * const b => x * b + const eval(a * b)
        if is_finite_constant(a) and is_finite_constant(b)""",
    f"{FAST}: ((x: signed) * 2) / 2 => x",
    f"{FAST}: {SUM.format('(x: float) + y')} => {SUM.format('x')} + {SUM.format('y')}",
    ": (x: ui8) / 7 => convert(shift_right_logical(convert(x, ui32) * 9363, 16), ui8)",
    ': compare(iota([n], 0, i8), 0, "LT") => 0 if n <= 128',
]


@pytest.fixture
def check(rules):
    return lambda text, seed=0: check_rule(*rules(f"rule r {text}"), 100, seed)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_hidden_fault_is_found_with_a_program_that_shows_it(check, fault):
    outcome = check(FAULTS[fault])
    assert "turns" in outcome.error.message
    left, right = eqsat.interpret(eqsat.parse(outcome.program))
    assert left.tobytes() != right.tobytes()


@pytest.mark.parametrize("rule", SOUND)
def test_a_sound_neighbor_passes(check, rule):
    assert check(rule).error is None


@pytest.mark.parametrize(
    "fact",
    [
        "(iota(s, a, t): signed) is nonnegative",
        f"{SUM.format('x: signed is range(0, 1)')} is nonnegative",
        "((x: i16) * 321 % 1000) is range(-998, 999)",
        "reverse(x is symmetric, a) is symmetric if common(a, axes(x)[-2:]) - [4, 5] == []",
    ],
)
def test_a_hidden_fault_of_a_fact_is_found(rules, fact):
    assert "concludes" in check_rule(*rules(f"fact r: {fact}"), 100, 0).error.message


def test_an_alternative_that_was_never_met_is_noted(check):
    outcome = check(": -(-(x: f32)) => x\nif rank(x) < 3 or size(x) > 1000000")
    (note,) = outcome.notes
    assert outcome.error is None
    assert note.endswith("my.rules:2:19: note: this part of a guard of rule 'r' was never true")


def test_a_type_that_was_never_met_is_noted(check):
    (note,) = check(": -(-(x: float)) => x if dtype(x) != f64").notes
    assert note.endswith("note: rule 'r' never met f64, which its pattern admits")


def test_a_rule_that_was_covered_has_no_note(check):
    assert check(": -(-x) => x if not (rank(x) < 6 and rank(x) > 1)").notes == ()
