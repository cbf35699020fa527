"""The output depends on the set of rules alone."""

import os
import subprocess
import sys
from dataclasses import replace

from hypothesis import given, settings, strategies

import eqsat
from programs import random_program, seeds

POSITIONS = range(len(eqsat.default_rules()))


def outcome(module, rules, limits):
    result = eqsat.optimize(module, rules, limits=limits)
    return str(result.module), result.egraph, result.report.stop_reason, result.report.rounds


@settings(max_examples=settings().max_examples // 2)
@given(seeds, strategies.permutations(POSITIONS), strategies.sampled_from([60, 200, 3000]))
def test_any_order_of_the_rules_gives_the_same_text(seed, order, nodes):
    module, _ = random_program(seed)
    rules, limits = eqsat.default_rules(), eqsat.Limits(nodes=nodes)
    # Renamed too, so that sorting the rules by name could not pass for independence.
    # A builtin is known by its name alone.
    shuffled = [
        replace(rules[old], name=f"rule{new:03}") if rules[old].directions else rules[old]
        for new, old in enumerate(order)
    ]
    assert outcome(module, shuffled, limits) == outcome(module, rules, limits)


def test_another_hash_seed_gives_the_same_text():
    text = str(random_program(3, steps=25, odd=False)[0])
    for seed in ("1", "2"):
        other = subprocess.run(
            [sys.executable, "-m", "eqsat", "opt", "-"],
            input=text,
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        assert other.stdout == str(eqsat.optimize(eqsat.parse(text)).module)
