import pytest
from hypothesis import given, settings

import eqsat
from eqsat.extract.choices import cost_model, extractor_named
from eqsat.ir.verify import verify
from eqsat.optimizer.driver import Optimizer, Saturations
from programs import assert_identical, build, module_of, ops, random_program, seeds, tensor


class Misleading:
    """Node costs like every product, but in truth only those that feed a tanh are cheaper."""

    def node_cost(self, op):
        return 5 if op.name == "add" else 1

    def program_cost(self, ops):
        fused = {operand for op in ops if op.name == "tanh" for operand in op.operands}
        return sum(
            10 if op.name == "multiply" and op.results[0] not in fused else self.node_cost(op)
            for op in ops
        )


@pytest.mark.parametrize("pairs", [1, 12, 100])
def test_one_bad_local_choice_does_not_discard_the_good_ones(rules, pairs):
    def chain(b, x):
        for op in ["tanh", "exp"] * pairs:
            x = b.add(op, b.add("add", x, x))
        return x

    doubling = rules("rule doubling:\n  x + x => x * 2\n")
    result = eqsat.optimize(build(chain, tensor(4)), doubling, cost=Misleading)
    chosen = [op for op in ops(result.module) if op != "constant"]
    assert chosen == ["multiply", "tanh", "add", "exp"] * pairs


@settings(max_examples=settings().max_examples // 4)
@given(seeds)
def test_every_model_and_extractor_keeps_the_meaning_and_auto_is_no_worse_than_greedy(seed):
    module, arguments = random_program(seed, steps=8)
    body, expected = module.entry.body, eqsat.interpret(module, *arguments)
    saturations = Saturations(eqsat.default_rules(), False, eqsat.Limits())
    for model in map(cost_model, ["size", "flops", "bytes", "cpu"]):
        costs = {}
        for name in ("tree", "greedy", "auto"):
            verify(region := Optimizer(saturations, model, extractor_named(name)).optimized(body))
            costs[name] = model.program_cost(region)
            assert_identical(eqsat.interpret(module_of(region), *arguments), expected)
        assert costs["auto"] <= costs["greedy"] <= model.program_cost(body) >= costs["tree"]
