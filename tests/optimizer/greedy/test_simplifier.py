import pytest

import eqsat
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.greedy.simplifier import Simplifier
from programs import assert_identical, build, module_of, random_program, splat, tensor


@pytest.mark.parametrize("seed", range(40))
def test_the_simplifier_keeps_every_result(seed):
    module, arguments = random_program(seed, steps=20)
    exact = [rule for rule in eqsat.default_rules() if not rule.requires_fast_math]
    forward, backward = (Simplifier(each, Answers()) for each in (exact, exact[::-1]))
    simpler, used = forward.rewritten(module.entry.body)
    assert (simpler, used) == backward.rewritten(module.entry.body)
    assert_identical(*(eqsat.interpret(m, *arguments) for m in (module_of(simpler), module)))


def test_the_simplifier_leaves_a_mask_of_iotas_for_the_rules_on_diagonals():
    def body(b, x):
        i, j = (
            b.add("iota", shape=(8, 8), axis=a, dtype=tensor(dtype="i32").dtype) for a in (0, 1)
        )
        return b.add("select", b.add("compare", i, j, direction="EQ"), x, splat(b, 0, x))

    region = build(body, tensor(8, 8)).entry.body
    assert Simplifier(eqsat.default_rules(), Answers()).rewritten(region) == (region, {})
