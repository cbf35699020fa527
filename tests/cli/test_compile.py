"""`eqsat compile`, `eqsat run --compiled` and `--no-cache`."""

from pathlib import Path

import numpy as np
import pytest
from dense_layer import MLIR, feeds, layer, onnx_model

from eqsat import trace


def test_a_compiled_program_runs_as_its_source_does(eqsat):
    assert eqsat("compile p.mlir -o p.eqsat --threads 1") == (0, "", "")
    assert eqsat("run --compiled p.eqsat --check") == eqsat("run p.mlir --check")
    assert "define" in eqsat("run --compiled p.eqsat --emit llvm")[1]


def test_open_sizes_are_bound_by_inputs_or_by_options(eqsat):
    Path("m.mlir").write_text(MLIR)
    assert "are open" in eqsat("compile m.mlir -o m.eqsat --no-optimize")[2]
    np.savez("in.npz", **feeds(3))
    assert eqsat("run --compiled m.eqsat in.npz -o y.npy")[0] == 0
    np.testing.assert_allclose(np.load("y.npy"), layer(**feeds(3)), atol=1e-5)
    assert "sizes of 'x' are open" in eqsat("run --compiled m.eqsat")[2]
    assert "3x96" in eqsat("run --compiled m.eqsat --shape x=3x128 --shape 1=3x96")[1]


def test_sizes_may_be_bound_when_compiling(eqsat):
    Path("m.onnx").write_bytes(onnx_model().SerializeToString())
    assert eqsat("compile m.onnx --dim batch=3 -o m.eqsat --no-optimize") == (0, "", "")
    assert "3x96" in eqsat("run --compiled m.eqsat")[1]
    assert "no dimension named 'batc'" in eqsat("compile m.onnx --dim batc=3 -o m.eqsat")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run p.eqsat", "is a compiled program"),
        ("run --compiled p.mlir", "is not a saved program"),
        ("run --compiled p.eqsat --fast-math", "--fast-math has no effect"),
        ("compile p.mlir -o -", "written to a file"),
    ],
)
def test_mistakes_are_explained(eqsat, line, message):
    eqsat("compile p.mlir -o p.eqsat --no-optimize")
    status, _, errors = eqsat(line)
    assert status == 1 and message in errors


@pytest.mark.parametrize("command", ["opt", "run", "compile -o p.eqsat", "explain"])
def test_a_command_fills_the_cache_unless_told_not_to(eqsat, command, build_cache):
    assert eqsat(f"{command} p.mlir --no-cache")[0] == 0 and not build_cache.exists()
    assert eqsat(f"{command} p.mlir")[0] == 0 and any(build_cache.iterdir())


def test_check_bounds_holds_when_running_and_in_a_saved_program(eqsat):
    Path("rows.mlir").write_text(str(trace(lambda x, i: x[i], np.ones(3), np.array([0]))))
    np.savez("good.npz", np.ones(3), np.array([-3]))
    np.savez("bad.npz", np.ones(3), np.array([3]))
    assert eqsat("compile rows.mlir -o rows.eqsat --check-bounds")[0] == 0
    for run in ("run rows.mlir {} --check-bounds", "run --compiled rows.eqsat {}"):
        assert eqsat(run.format("good.npz --check -o y.npy"))[0] == 0
        status, _, errors = eqsat(run.format("bad.npz"))
        assert status == 1 and "index 3 is out of range [-3, 2]" in errors
    assert "give it to eqsat compile" in eqsat("run --compiled rows.eqsat --check-bounds")[2]
