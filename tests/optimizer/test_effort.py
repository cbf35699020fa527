import subprocess
import sys

import numpy as np
import pytest

import eqsat
from eqsat.optimizer import driver, effort
from programs import (
    assert_identical,
    build,
    ops,
    small_integers,
    tensor,
)

EXHAUSTIVE = eqsat.Limits(exhaustive=True)


@pytest.fixture
def saturated(monkeypatch):
    """The regions that get an e-graph."""
    regions, saturate = [], driver.saturate

    def recording(recipe, *others):
        regions.append(recipe.region)
        return saturate(recipe, *others)

    monkeypatch.setattr(driver, "saturate", recording)
    return regions


def hot_and_cold():
    """A large product beside a small branch, which could lose a negation and a transpose."""

    def function(x, small, flag):
        cold = eqsat.cond(flag, lambda s: (s + -s.T.T) * np.float32(1), np.abs, small)
        return np.tanh(x @ x)[:8], cold

    return eqsat.trace(function, np.ones((256, 256), "f"), np.ones((2, 3), "f"), np.True_)


def branch_ops(module):
    (branch,) = (node for node in module.entry.body.nodes if node.op == "if")
    return [node.op for node in branch.attrs.regions[0].nodes if node.operands]


def test_a_negligible_region_gets_only_the_simplifying_rules(saturated):
    result = eqsat.optimize(hot_and_cold())
    assert len(saturated) == 1 and result.report.cost_after < 0.2 * result.report.cost_before
    assert branch_ops(result.module) == ["negate", "add"]
    assert {"compose_transposes", "neutral_operand", "slice_before_dot"} <= set(result.report.used)


@pytest.mark.parametrize("limits", [EXHAUSTIVE, eqsat.Limits(nodes=10_000)])
def test_full_saturation_can_be_asked_for(limits):
    assert branch_ops(eqsat.optimize(hot_and_cold(), limits=limits).module) == ["subtract"]


def test_a_users_rule_is_tried_everywhere_on_the_program_as_written(rules):
    mine = rules("rule mine: -transpose(transpose(x, p), p) => -x if p[p] == axes(x)")
    result = eqsat.optimize(hot_and_cold(), [*eqsat.default_rules(), *mine])
    assert "mine" in result.report.applied


def test_a_users_cost_model_decides_everywhere():
    assert branch_ops(eqsat.optimize(hot_and_cold(), cost=lambda op: 1).module) == ["subtract"]


def layers(count, finish=lambda x: x):
    def function(x, *weights):
        for w in weights:
            x = np.tanh(x @ w)
        return finish(x)

    shapes = [(32, 20), *((20 + i, 21 + i) for i in range(count))]
    return eqsat.trace(function, *(np.ones(shape, "f") for shape in shapes))


def test_parts_that_gain_nothing_end_the_search(saturated):
    assert eqsat.optimize(layers(2000)).report.stop_reason == "no more gain"
    assert sum(region.op_count for region in saturated) < 0.6 * 2 * 2000


def test_a_hot_part_is_found_after_many_that_gain_nothing():
    def finish(x):
        wide = np.tile(x, (64, 4))
        return (wide @ wide.T)[:2]

    report = eqsat.optimize(layers(400, finish)).report
    assert "slice_before_dot" in report.applied and report.cost_after < 0.7 * report.cost_before


def test_rounds_stop_when_they_gain_nothing(monkeypatch):
    def chain(x, w):
        for _ in range(6):
            x = np.tanh(x @ w).T
        return x

    monkeypatch.setattr(effort, "_PATIENCE", 3_000)
    x = np.ones((256, 256), "f")
    module = eqsat.trace(chain, x, x)
    stopped, full = eqsat.optimize(module).report, eqsat.optimize(module, limits=EXHAUSTIVE).report
    assert (stopped.stop_reason, full.stop_reason) == ("no more gain", "saturated")
    assert stopped.enodes < full.enodes


def test_axis_orders_do_not_multiply_at_high_rank():
    def circuit(x, gate):
        for i in range(11):
            x = np.moveaxis(np.tensordot(gate, x, ([2, 3], [i, i + 1])), [0, 1], [i, i + 1])
        return x

    module = eqsat.trace(circuit, np.ones((2,) * 12), np.ones((2,) * 4))
    report = eqsat.optimize(module, limits=EXHAUSTIVE).report
    assert report.stop_reason == "saturated" and report.enodes < 1000


def test_rules_reach_the_operands_of_a_wide_op():
    def body(b, *xs):
        parts = [b.add("add", x, b.add("negate", xs[0])) for x in xs]
        return b.add("concatenate", *parts, axis=0)

    module = build(body, *[tensor(2)] * 100)
    better, arguments = eqsat.optimize(module).module, small_integers(module)
    assert set(ops(better)) == {"subtract", "concatenate"}
    assert_identical(eqsat.interpret(better, *arguments), eqsat.interpret(module, *arguments))


def test_egglogs_package_is_not_imported_and_still_can_be():
    script = """import sys, numpy as np, eqsat
eqsat.optimize(eqsat.trace(lambda x: x + -x, np.ones(3)))
assert "egglog.egraph" not in sys.modules
import egglog.bindings
egglog.EGraph(), egglog.bindings.EGraph()
eqsat.optimize(eqsat.trace(lambda x: x - -x, np.ones(3)))"""
    subprocess.run([sys.executable, "-c", script], check=True)
