import re

import pytest

import eqsat
from eqsat.cli import main

PROGRAM = """func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %a = stablehlo.negate %x : tensor<64x64xf32>
  %b = stablehlo.negate %a : tensor<64x64xf32>
  %c = stablehlo.exponential %b : tensor<64x64xf32>
  %d = stablehlo.log %c : tensor<64x64xf32>
  return %d : tensor<64x64xf32>
}
"""
GOOD = "rule twice: -(-x) => x\nrule undo requires fast_math: log(exp(x: float)) => x\n"
MINE = "p.mlir --no-default-rules --rules good.rules"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.mlir").write_text(PROGRAM)
    (tmp_path / "good.rules").write_text(GOOD)
    (tmp_path / "bad.rules").write_text('include "good.rules"\nrule zero: (x: f32) + 0 => x\n')
    return lambda line: (main(line.split()), *capfd.readouterr())


def test_check_passes_sound_rules(run):
    assert run("rules check good.rules") == (0, "", "2 rules passed, on 200 instances\n")


def test_check_prints_a_counterexample_that_runs(run):
    status, output, errors = run("rules check bad.rules")
    assert status == 1 and errors.startswith(
        "bad.rules:2:6: error: rule 'zero' turns 0.0 into -0.0"
    )
    assert "(x: float)" in errors and "requires fast_math" in errors
    assert errors.endswith("eqsat: error: 1 of 3 rules failed\n")
    assert [str(x) for x in eqsat.interpret(eqsat.parse(output))] == ["0.0", "-0.0"]


def test_check_gives_the_same_in_several_processes(run, tmp_path):
    many = "".join(f"rule r{n}: (x: f32) * {n} => x\n" for n in range(20))
    (tmp_path / "many.rules").write_text(many)
    alone, together = (run(f"rules check many.rules --jobs {jobs}") for jobs in (1, 2))
    assert alone == together and "19 of 20 rules failed" in alone[2]


def test_list_names_each_rule_and_its_place(run):
    lines = ["twice  exact      good.rules:1", "undo   fast_math  good.rules:2"]
    assert run("rules list bad.rules --only good.*")[1].splitlines() == lines
    assert len(run("rules list")[1].splitlines()) == len(eqsat.default_rules())


@pytest.mark.parametrize(
    ("option", "stays"), [("", False), ("twice", True), ("good.rules", True), ("u*", False)]
)
def test_rules_and_files_can_be_switched_off(run, option, stays):
    assert ("negate" in run(f"opt {MINE} {option and '--disable'} {option}")[1]) == stays


def test_switching_off_an_unknown_rule_is_an_error(run):
    status, _, errors = run(f"opt {MINE} --disable twise")
    assert status == 1 and "did you mean 'twice'?" in errors


def test_explain_names_the_rules_and_offers_fast_math(run):
    output = run(f"explain {MINE}")[1]
    assert re.search(r"^twice +1 +1 +- +- +[\d.]+ +good\.rules:1$", output, re.M)
    assert re.search(r"^--fast-math would lower the cost from .* by undo\.$", output, re.M)
    assert "--fast-math" not in run(f"explain {MINE} --fast-math")[1]
    assert "--fast-math" not in run(f"explain {MINE} --disable undo")[1]


def test_explain_says_what_held_saturation_back(run, tmp_path):
    (tmp_path / "good.rules").write_text("rule grow: -x => -(-(-x))\n")
    output = run(f"explain {MINE} --max-nodes 5")[1]
    assert "node limit" in output and "--max-nodes" in output
    assert re.search(r"^grow +- +- +2 ", output, re.M)


def test_a_note_names_a_users_rule_that_lacks_fast_math(eqsat, tmp_path):
    (tmp_path / "my.rules").write_text("rule mine requires fast_math: log(exp(x: float)) => x")
    for command in ("opt", "explain"):
        notes = eqsat(f"{command} p.mlir --rules my.rules")[2]
        assert notes == "note: without --fast-math, these rules do not run: mine\n"
    for option in ("--fast-math", "--disable mine"):
        assert eqsat(f"opt p.mlir --rules my.rules {option}")[2] == ""
