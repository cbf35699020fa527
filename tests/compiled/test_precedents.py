"""A new size is optimized with the rules that served an earlier one."""

import numpy as np
import pytest

import eqsat
from eqsat.compiled import precedents
from eqsat.optimizer import pipeline


@pytest.fixture
def rule_counts(monkeypatch):
    """The number of rules in each run of the optimizer."""
    counts, original = [], pipeline.optimize_module

    def counted(module, rules, *options):
        counts.append(len(rules))
        return original(module, rules, *options)

    monkeypatch.setattr(pipeline, "optimize_module", counted)
    monkeypatch.setattr(precedents, "FEWEST_OPS", 0)
    return counts


def function(x):
    return np.tanh(x.T).T


def ops_at(program, *shape):
    x = np.ones(shape)
    np.testing.assert_allclose(program(x), np.tanh(x))
    return [node.op for node in program.specialized(x).build.body().nodes]


def test_a_size_is_not_optimized_if_an_earlier_one_gained_next_to_nothing(rule_counts):
    program = eqsat.compile(function)
    assert "transpose" not in ops_at(program, 40, 50) and "transpose" in ops_at(program, 60, 70)
    assert len(rule_counts) == 1


def test_few_rules_give_the_same_program_and_the_cache_takes_any_order(
    rule_counts, build_cache, monkeypatch
):
    monkeypatch.setattr(precedents, "_WORTHWHILE_GAIN", 0)
    for shapes in ([(40, 50), (60, 70)], [(60, 70), (40, 50)]):
        program = eqsat.compile(function)
        assert [ops_at(program, *shape) for shape in shapes] == [["parameter", "tanh"]] * 2
    every, few = rule_counts
    assert 0 < few < every / 2 and every == len(eqsat.default_rules())


@pytest.mark.parametrize(("options", "shape"), [({"fast_math": True}, (6, 7)), ({}, (1, 7))])
def test_fast_math_and_another_outline_get_all_rules(rule_counts, options, shape):
    program = eqsat.compile(function, **options)
    assert ops_at(program, 4, 5) == ops_at(program, *shape)
    assert rule_counts == [len(eqsat.default_rules())] * 2


def test_all_rules_run_if_the_few_gain_less(rule_counts, monkeypatch):
    monkeypatch.setattr("eqsat.optimizer.report.Report.used", {})
    program = eqsat.compile(function)
    assert ops_at(program, 4, 5) == ops_at(program, 6, 7) == ["parameter", "tanh"]
    assert rule_counts[1] < rule_counts[2] == len(eqsat.default_rules())
