import pickle
import random
import re

import pytest
from hypothesis import given

import eqsat
from eqsat.dsl.defaults import builtin_sources
from eqsat.dsl.library import distinct, read_rules
from eqsat.errors import Source
from programs import build, seeds, tensor


@pytest.mark.parametrize(
    ("rule", "at", "message"),
    [
        ("rule r: exp(x) -> x", "> x", "unexpected '>'; a rule's arrow is '=>'"),
        ("rule r: x ** 2 => x", "* 2", "power(x, y)"),
        ("rule r: x @ y => x", "@", "dot(x, y, "),
        ("rule r: exponential(x) => x", "exponential", "did you mean 'exp'?"),
        ("rule r: exp(x, y) => x", "exp", "exp takes 1 operand, got 2"),
        ("rule r: exp(x) => y", "y", "'y' is not bound"),
        ("rule r: transpose(x, permutaton=p) => x", "permutaton", "did you mean 'permutation'?"),
        ("rule r: exp(x) => transpose(x)", "transpose", "needs its attribute 'permutation'"),
        ("rule r: exp(x) => x if rnak(x) == 1", "rnak", "did you mean 'rank'?"),
        ("rule r: exp(x) => x if rank(x, x) == 1", "rank", "cannot take 2 arguments"),
        ("rule r: exp(x) => x if n > 1 let n = 2", "n > 1", "'n' is not bound"),
        ("rule r: exp(x) => x let x = 2", "x = 2", "'x' is already bound"),
        ("rule r: transpose(x, p) => p", "p", "'p' is a value, not a tensor"),
        ("rule r: exp(x) => const eval(exp(x))", "x))", "'x' is a tensor, not a constant"),
        ("rule r: exp(x) => exp(2)", "exp(2)", "nothing gives a type to the number"),
        ("rule r: exp(x: flaot) => x", "flaot", "did you mean 'float'?"),
        ("rule r: x => x + 0", "x =>", "must start with an op"),
        ("rule r for f in unary: f(x) => x", "unary", "unknown op or family"),
        ("rule r for f in view: f(x, y) => x", "f(x", "no op of 'f' takes 2 operands"),
        ("rule r for f in view: exp(x) => f(x)", "f(x)", "'f' is not bound"),
        ("rule r for f in elementwise: f(x...) => x", "x", "needs '...'"),
        ("rule r requires luck: exp(x) => x", "luck", "only 'fast_math'"),
        ("rule r: transpose(reshape(x, s), p) <=> x", "x", "must start with an op"),
        ("rule r: concatenate(x...) => concatenate(x...)", "concatenate", "by name: axis="),
        ("rule r: exp(x) => (x: float)", ":", "only a pattern can ask for a type"),
        ("rule r: exp(x: [a..., b...]) => x", "...", "only one '...'"),
        ("rule r: exp(x: [n]) => x if m > n", "m >", "'m' is not bound"),
        ("rule r: exp(x as y) => x", "y", "'as' gives one name to an op"),
        ("rule r: exp(x) => abs(x) as x", "x", "'x' is already bound"),
        ("rule r: exp(x) => abs(x) as y if rank(y) == 1", "y)", "'y' is not bound"),
        ("rule r: exp(x) => x if position(x) == 0", "position", "that a '...' repeats"),
        ("rule r: exp(x), log(x) => x", "x", "expected 2 terms"),
        ("rule r: exp(x), log(y) => x, y", "log", "must share a tensor"),
        ('include "absent.rules"', '"absent', "cannot read"),
        ("rule r supersedes: exp(x) <=> log(x)", "supersedes", "has one direction"),
        ("rule r: exp(x) => x rule r: log(x) => x", "r: log", "already defined at"),
    ],
)
def test_a_mistake_is_caught_on_loading_with_its_place(rules, rule, at, message):
    with pytest.raises(eqsat.Error) as caught:
        rules(f"# A comment.\n{rule}")
    first, _, caret = str(caught.value).split("\n")
    assert f"my.rules:2:{rule.rindex(at) + 1}: error: " in first and message in first
    assert caret.index("^") == rule.rindex(at)


def test_a_rule_that_is_nested_without_end_is_refused(rules):
    with pytest.raises(eqsat.Error, match="nested too deeply"):
        rules(f"rule r: {'abs(' * 5000}x{')' * 5000} => x")


@given(seeds)
def test_damaged_rules_give_rules_or_an_error_with_a_place(seed):
    rng = random.Random(seed)
    text = re.sub("#.*", "", rng.choice([s for s in builtin_sources() if "\nrule " in s.text]).text)
    tokens = re.findall(r'"\w*"|[\w.]*\d|\w+|\+\+|//|!=|\.\.\.|[<=>]+|\S', text)
    for _ in range(5):
        damaged, at = list(tokens), rng.randrange(len(tokens))
        damaged[at : at + rng.randrange(3)] = rng.choices(tokens, k=rng.randrange(2))
        try:
            assert read_rules(Source("damaged", " ".join(damaged)))
        except eqsat.Error as error:
            assert re.match(r"damaged:1:\d+: error: ", str(error))


def test_the_default_rules_pass_the_checks_of_any_other_file():
    names = [rule.name for source in builtin_sources() for rule in read_rules(source)]
    assert names == [rule.name for rule in eqsat.default_rules()]


def test_an_included_file_is_found_beside_the_includer_and_read_once(rules, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/a.rules").write_text('include "b.rules" rule a: abs(-x) => abs(x)')
    (tmp_path / "more/b.rules").write_text('include "../my.rules" rule b: -(-x) => x')
    mine = rules('include "more/a.rules" include "more/b.rules" rule c: abs(abs(x)) => abs(x)')
    assert [(rule.name, rule.file) for rule in mine] == [
        ("b", "b.rules"),
        ("a", "a.rules"),
        ("c", "my.rules"),
    ]
    again = eqsat.load_rules(tmp_path / "more/../more/b.rules")
    assert len(distinct([*mine, *again])) == 3


def test_rules_survive_pickling():
    module = build(lambda b, x: b.add("negate", b.add("negate", x)), tensor(3))
    eqsat.optimize(module)
    copies = pickle.loads(pickle.dumps(eqsat.default_rules()))
    assert eqsat.optimize(module, copies).report.ops_after == 0
