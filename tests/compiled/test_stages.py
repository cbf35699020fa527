"""The cache of whole builds."""

import os

import numpy as np
import pytest
from dense_layer import MLIR, WEIGHT, assert_computes_the_layer, feeds, layer, onnx_model

import eqsat
from eqsat import cache, fingerprint
from eqsat.compiled import stages

pytestmark = pytest.mark.usefixtures("build_cache")
SHAPES = [(16, 128), (16, 96)]
NEGATED = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = stablehlo.negate %x : tensor<2xf32>
  %b = stablehlo.negate %a : tensor<2xf32>
  %c = "my.op"(%b) : (tensor<2xf32>) -> tensor<2xf32>
  return %c : tensor<2xf32>
}"""


@pytest.fixture(scope="module")
def module():
    return eqsat.parse(MLIR, shapes=SHAPES)


def test_a_second_build_does_no_work_and_the_cache_has_no_weights(module, work, build_cache):
    for _ in range(2):
        assert_computes_the_layer(eqsat.compile(module), 16)
        assert work == {"optimized": 1, "compiled": 1}
    assert sum(path.stat().st_size for path in build_cache.iterdir()) < WEIGHT.nbytes / 2


def test_a_hit_in_another_process_needs_no_optimizer_parser_or_onnx(tmp_path, python):
    (tmp_path / "m.onnx").write_bytes(onnx_model().SerializeToString())
    code = """
x, shift = np.ones((16, 128), "f"), np.ones((16, 96), "f")
print(eqsat.compile(eqsat.load("m.onnx", {"batch": 16}))(x, shift).sum())
print(eqsat.compile("m.onnx")(x, shift).sum())"""
    assert python(code) == python(code, without=("egglog", "lark", "onnx")) != ""


def test_a_cached_result_is_whole(work):
    first, second = (eqsat.optimize(eqsat.parse(NEGATED)) for _ in range(2))
    assert work["optimized"] == 1
    assert (str(second.module), second.report) == (str(first.module), first.report)
    assert second.report.used == first.report.used != {}
    assert second.egraph == first.egraph


def test_a_cached_error_points_into_the_callers_text():
    eqsat.optimize(eqsat.parse(NEGATED))
    with pytest.raises(eqsat.Error, match="<string>:5:"):
        eqsat.compile(eqsat.optimize(eqsat.parse("\n" + NEGATED)).module)


def test_a_changed_weight_is_a_miss():
    arguments = feeds(16)
    for weight in (WEIGHT, WEIGHT[::-1]):
        want = np.tanh(arguments["x"] @ weight) + arguments["shift"]
        np.testing.assert_allclose(eqsat.compile(onnx_model(weight))(**arguments), want, atol=1e-5)


def test_changed_external_data_is_a_miss(tmp_path):
    onnx, path = pytest.importorskip("onnx"), tmp_path / "m.onnx"
    onnx.save(onnx_model(), path, save_as_external_data=True, location="data")
    assert_computes_the_layer(eqsat.compile(path), 2)
    (tmp_path / "data").write_bytes(bytes(WEIGHT.nbytes))
    np.testing.assert_array_equal(eqsat.compile(path)(**feeds(2)), feeds(2)["shift"])


def test_a_changed_included_rule_is_a_miss(tmp_path, rules):
    module = eqsat.parse(NEGATED)
    for rhs, ops in (("x", 1), ("negate(negate(abs(x)))", 3)):
        (tmp_path / "inner.rules").write_text(f"rule r: negate(negate(x)) => {rhs}")
        result = eqsat.optimize(module, rules('include "inner.rules"'), "size")
        assert result.report.ops_after == ops


def test_each_option_is_part_of_the_key(work):
    module, rules = eqsat.parse(NEGATED), eqsat.default_rules()[:2]
    choices = [
        {},
        {"rules": []},
        {"rules": rules},
        {"rules": rules[::-1]},
        {"cost": "size"},
        {"extractor": "tree"},
        {"fast_math": True},
        {"limits": eqsat.Limits(rounds=1)},
    ]
    for options in choices * 2:
        eqsat.optimize(module, **options)
    assert work["optimized"] == len(choices)


def test_the_threads_the_processor_and_the_source_are_part_of_the_key(module, work, monkeypatch):
    for threads in (1, 2, 1):
        eqsat.compile(module, optimize=False, threads=threads)
    monkeypatch.setattr(stages, "_processor", lambda: b"another")
    eqsat.compile(module, optimize=False, threads=1)
    monkeypatch.setattr(cache, "installation_fingerprint", lambda: b"edited")
    eqsat.compile(module, optimize=False, threads=1)
    assert work["compiled"] == 4


def test_the_fingerprint_covers_code_and_rules_and_notices_an_edit_after_import(monkeypatch):
    files = dict(fingerprint._source_files())
    assert {
        "eqsat/api.py",
        "eqsat/extract/choices.py",
        "eqsat/runtime/threads/pool.ll",
    } <= files.keys()
    assert any(name.endswith(".rules") for name in files)
    compute = fingerprint.source_fingerprint.__wrapped__
    monkeypatch.setattr(fingerprint, "_IMPORTED_AT", os.path.getmtime(files["eqsat/api.py"]) - 1)
    assert compute() != compute()


class Size:
    def node_cost(self, op):
        return 1


@pytest.mark.parametrize(
    "options", [{"cost": Size}, {"cost": "measured"}, {"limits": eqsat.Limits(seconds=60)}]
)
def test_what_may_differ_between_runs_is_not_cached(options, work):
    for _ in range(2):
        eqsat.optimize(eqsat.parse(NEGATED), [], **options)
    assert work["optimized"] == 2


def test_without_the_cache_nothing_is_read_or_written(module, work, tmp_path, monkeypatch):
    eqsat.compile(module)
    eqsat.compile(module, cache=False)
    assert work == {"optimized": 2, "compiled": 2}
    monkeypatch.setenv("EQSAT_CACHE_DIR", str(tmp_path / "unused"))
    assert eqsat.optimize(module, cache=False).egraph.node_count
    for source in (layer, MLIR.encode()):
        assert_computes_the_layer(eqsat.compile(source, cache=False), 3)
    assert not (tmp_path / "unused").exists()


def test_a_damaged_entry_costs_only_time(module, work, build_cache):
    eqsat.compile(module)
    for path in build_cache.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert_computes_the_layer(eqsat.compile(module), 16)
    assert work == {"optimized": 2, "compiled": 2}


def test_a_result_that_is_too_large_is_not_kept(monkeypatch, build_cache):
    monkeypatch.setattr(cache, "_MOST_STAGE_BYTES", 1000)
    assert cache.cached_stage([b"key"], [], lambda: WEIGHT) is WEIGHT
    assert not build_cache.exists()
