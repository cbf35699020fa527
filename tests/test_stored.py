"""The files of earlier releases still open. Never edit those in stored/; add to them."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import eqsat
from eqsat.cache import cached_value
from eqsat.cli import main

STORED = Path(__file__).parent / "stored" / "0.1"
KERNEL = (
    b"2faff6ea152ce3b3280b2002ffa40b4a0198fb4611abd28d308d5b49f5fa465c"
    b"251258db96766402d97523bf62bde75835c096cc1db4b6a52f6b597a904e9d15"
)


def test_a_file_with_every_construct_of_the_rule_language_keeps_its_meaning(capfd):
    path = STORED / "language.rules"
    assert main(["rules", "check", str(path), "--instances", "10", "--jobs", "1"]) == 0
    assert capfd.readouterr().err.splitlines()[-1].startswith("14 rules passed")
    rules = [*eqsat.default_rules(), *eqsat.load_rules(path)]
    report = eqsat.optimize(eqsat.load(STORED / "program.mlir"), rules).report
    assert {"stored_families", "stored_included"} <= report.applied.keys()


def test_each_rule_keeps_its_name_and_its_file():
    files = {rule.name: rule.file for rule in eqsat.default_rules()}
    for file, *names in map(str.split, (STORED / "rule-names.txt").read_text().splitlines()):
        assert {name: files.get(name) for name in names} == dict.fromkeys(names, file)


def test_a_saved_e_graph_keeps_its_optimum(capfd):
    assert main(["extract", str(STORED / "egraph.json"), "--json"]) == 0
    answer = json.loads(capfd.readouterr().out)
    assert (answer["cost"], answer["optimal"]) == (3, True)


def test_measured_costs_still_open_after_new_ones_are_made(tmp_path, monkeypatch):
    cache = shutil.copytree(STORED / "cache", tmp_path / "cache")
    monkeypatch.setenv("EQSAT_CACHE_DIR", str(cache))
    assert eqsat.optimize(eqsat.load(STORED / "program.mlir"), [], "measured").report.cost_after > 0
    folder = "measured-1/a5ec450b25a7cd9aab8f"
    assert cached_value([KERNEL], [], lambda: None, folder) == pytest.approx(8633)


SAVED = STORED.with_name("saved-1")
WEIGHT = (np.arange(64 * 48, dtype=np.float32).reshape(64, 48) % 13 - 6) / 8


def rows(number):
    return np.arange(number * 64, dtype=np.float32).reshape(number, 64) % 7 - 3


def test_a_saved_program_keeps_its_values_and_its_names():
    program, x = eqsat.load_compiled(SAVED / "fixed.eqsat"), rows(8)
    assert program.inputs == (("x", (8, 64), np.float32), ("steps", (), np.int32))
    doubled, largest = program(x, steps=np.int32(3))
    np.testing.assert_array_equal(doubled, 8 * (x @ WEIGHT))
    np.testing.assert_array_equal(largest, np.sort(x.max(axis=0) + WEIGHT[:, 0]), strict=True)


@pytest.mark.parametrize("format", ["mlir", "onnx"])
@pytest.mark.parametrize("size", [8, 3], ids=["saved size", "new size"])
def test_a_saved_program_of_open_sizes_keeps_its_values(format, size):
    if (format, size) == ("onnx", 3):
        pytest.importorskip("onnx")
    program = eqsat.load_compiled(SAVED / f"open-{format}.eqsat")
    np.testing.assert_array_equal(program(x=rows(size)), rows(size) @ WEIGHT, strict=True)


def test_a_saved_function_and_a_pickle_keep_their_values():
    saved = eqsat.load_compiled(SAVED / "function.eqsat")
    for program in (saved, pickle.loads((SAVED / "function.pickle").read_bytes())):
        np.testing.assert_array_equal(program({"x": rows(2)}, scale=2.0), 2 * rows(2), strict=True)
