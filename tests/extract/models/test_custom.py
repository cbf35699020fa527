import math
import re
import sys

import numpy as np
import pytest

import eqsat
from programs import build, ops, tensor

SUM = build(lambda b, x: b.add("add", x, x), tensor(2, 3))


@pytest.fixture
def chosen(rules):
    doubling = rules("rule doubling:\n  x + x => x * 2\n")
    return lambda cost: eqsat.optimize(SUM, doubling, cost=cost)


class DearSums:
    def node_cost(self, op):
        return 10 if op.name == "add" else np.float32(1)


@pytest.mark.parametrize("model", [DearSums, DearSums(), DearSums().node_cost])
def test_a_class_an_object_or_a_function_decides(chosen, model):
    result = chosen(model)
    assert sorted(ops(result.module)) == ["constant", "multiply"]
    assert (result.report.cost_before, result.report.cost_after) == (10, 2)


def test_infinity_forbids_an_op_where_there_is_another_way(chosen):
    assert "add" not in ops(chosen(lambda op: math.inf if op.name == "add" else 1e9).module)
    assert chosen(lambda op: math.inf).report.cost_after == math.inf


def test_a_negative_cost_is_a_reward(chosen):
    assert chosen(lambda op: -1).report.cost_after == -2


def test_the_cost_of_the_program_has_the_last_word(chosen):
    class Rereads:
        def node_cost(self, op):
            return 1

        def program_cost(self, ops):
            assert ops[-1].name == "return" and ops[-1].operands == ops[-2].results
            return sum(len(op.operands) - len(set(op.operands)) for op in ops)

    assert "multiply" in ops(chosen(Rereads).module)


def test_a_model_sees_numpy_types_and_plain_attributes():
    seen = []
    module = build(lambda b, x: b.add("convert", x, dtype=tensor(dtype="i8").dtype), tensor(2, 3))
    eqsat.optimize(module, [], cost=lambda op: seen.append(op) or 1)
    (operand,), (result,) = seen[0].operands, seen[0].results
    assert (operand.shape, operand.dtype, operand.size, operand.nbytes) == (
        (2, 3),
        "float32",
        6,
        24,
    )
    assert result.dtype == seen[0].attributes["dtype"] == np.int8


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda: math.nan, "gave nan for"),
        (lambda: -math.inf, "gave -inf for"),
        (lambda: None, "gave None for"),
        (lambda: "3", "gave '3' for"),
        (lambda: 1 / 0, "failed on"),
        (lambda: 10**400, "failed on"),
    ],
)
def test_an_error_names_the_model_and_the_node(answer, message):
    def my_model(op):
        return answer()

    node = "add(float32[2, 3], float32[2, 3]) -> float32[2, 3]"
    with pytest.raises(eqsat.Error, match=re.escape(f"cost model my_model {message} {node}")):
        eqsat.optimize(SUM, [], cost=my_model)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot load a cost model from .*No such file"),
        ("def (", "SyntaxError"),
        ("import nowhere_to_be_found", "ModuleNotFoundError.*line 1"),
        ("class Mine2: ...", "does not define 'Mine'; did you mean 'Mine2'"),
        ("class Mine: ...", "with node_cost, got Mine"),
        ("class Mine:\n  def __init__(self, x): ...", "Mine could not be made"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, source, message):
    if source:
        (tmp_path / "my.py").write_text(source)
    with pytest.raises(eqsat.Error, match=message):
        eqsat.optimize(SUM, [], cost=f"{tmp_path}/my.py:Mine")


def test_a_file_may_import_those_beside_it(tmp_path):
    (tmp_path / "price_of_an_op.py").write_text("PRICE = 7")
    (tmp_path / "my.py").write_text("from price_of_an_op import PRICE\nmine = lambda op: PRICE")
    report = eqsat.optimize(SUM, [], cost=f"{tmp_path}/my.py:mine").report
    assert report.cost_before == 7 * report.ops_before and str(tmp_path) not in sys.path
