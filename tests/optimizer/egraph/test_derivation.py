import pickle

from hypothesis import given, settings

import eqsat
from programs import build, random_program, seeds, splat, tensor

RULES = """
rule unit: x * 1 => x
rule twice: -(-x) => x
rule detour: -x => -(x * 1)
rule flip: abs(-x) => abs(x)
rule idle: exp(x) => exp(-(-x))
"""


def test_only_the_applications_that_lead_to_the_program_are_used(rules):
    def body(b, x):
        # The second rule matches only once the first has merged two e-classes.
        product = b.add("multiply", b.add("negate", x), splat(b, 1, x))
        return b.add("exp", b.add("negate", product))

    report = eqsat.optimize(build(body, tensor(3)), rules(RULES)).report
    assert list(report.used.items()) == [("unit", 1), ("twice", 1)]
    assert "detour" in report.applied and "idle" not in report.applied  # which changes nothing
    assert pickle.loads(pickle.dumps(report)).used == report.used


def test_a_program_that_stays_uses_no_rule(rules):
    report = eqsat.optimize(build(lambda b, x: b.add("exp", x), tensor(3)), rules(RULES)).report
    assert report.applied and report.used == {}


@settings(max_examples=settings().max_examples // 4)
@given(seeds)
def test_the_used_rules_are_enough_to_reach_the_program(seed):
    module, _ = random_program(seed, steps=6, control=False)
    result = eqsat.optimize(module, extractor="greedy", limits=eqsat.Limits(nodes=2000))
    used = [rule for rule in eqsat.default_rules() if rule.name in result.report.used]
    again = eqsat.optimize(module, used, "size", "greedy", limits=eqsat.Limits(nodes=5000))
    if again.report.stop_reason == "saturated":
        chosen = result.module.entry.body
        found = again.egraph.find(chosen)
        assert tuple(found[value] for value in chosen.results) == again.egraph.roots
