import re
import subprocess
import sys

import numpy as np
import pytest

from eqsat.codegen.math.elementwise import LOWERINGS

X, Y = np.float32([5, 7]), np.float32([1, 2])


def test_opt_prints_the_program_and_reports_apart(eqsat):
    status, out, err = eqsat("opt p.mlir --report")
    assert status == 0 and "subtract" in out and "convert" not in out
    assert "ops      2 -> 1" in err and "saturated" in err


def test_opt_writes_through_a_link_and_keeps_the_mode(eqsat, tmp_path):
    (real := tmp_path / "real.mlir").touch(0o600)
    (tmp_path / "out.mlir").symlink_to(real)
    assert eqsat("opt p.mlir -o out.mlir") == (0, "", "")
    assert real.read_text() == eqsat("opt p.mlir")[1] and real.stat().st_mode & 0o777 == 0o600


def test_a_failure_leaves_the_output_file_as_it_was(eqsat, tmp_path):
    program = (tmp_path / "p.mlir").read_text()
    (tmp_path / "bad.mlir").write_text(program[:80])
    assert eqsat("opt bad.mlir -o p.mlir")[0] == 1
    assert (tmp_path / "p.mlir").read_text() == program


def test_own_rules_run_beside_or_instead_of_the_defaults(eqsat, tmp_path):
    (tmp_path / "my.rules").write_text("rule wrong requires fast_math: x - y => y")
    assert "subtract" in eqsat("opt p.mlir --rules my.rules")[1]
    assert "subtract" not in eqsat("opt p.mlir --rules my.rules --fast-math")[1]
    assert "convert" in eqsat("opt p.mlir --rules my.rules --no-default-rules")[1]


def test_an_early_stop_is_noted(eqsat):
    assert "stopped early (time limit)" in eqsat("opt p.mlir --time-limit 0")[2]


@pytest.mark.parametrize(
    "inputs", ["x.npy y.npy", "ordered.npz", "named.npz", "x.npy --check y.npy"]
)
def test_run_reads_numpy_files(eqsat, inputs):
    np.save("x.npy", X)
    np.save("y.npy", Y)
    np.savez("ordered.npz", z=X, a=Y)
    np.savez("named.npz", want0=Y, arg1=Y, arg0=X)
    assert eqsat(f"run p.mlir {inputs}")[:2] == (0, "result 0: tensor<2xf32>\n[4. 5.]\n")
    assert eqsat(f"run p.mlir {inputs} -o out.npz")[:2] == (0, "")
    assert np.load("out.npz")["result0"].tolist() == [4, 5]


def test_random_inputs_follow_the_seed(eqsat):
    assert eqsat("run p.mlir") == eqsat("run p.mlir --seed 0") != eqsat("run p.mlir --seed 1")


def test_check_passes_right_code_and_catches_wrong_code(eqsat, monkeypatch):
    assert eqsat("run p.mlir --check")[::2] == (
        0,
        "check: native code agrees with the interpreter\n",
    )
    monkeypatch.setitem(LOWERINGS, "subtract", LOWERINGS["add"])
    status, out, err = eqsat("run p.mlir --check")
    assert (status, out) == (1, "") and "disagree: result 0 at [0]" in err


def test_time_is_reported(eqsat):
    assert re.match(r"time: [\d.e+]+ [mu]?s a call", eqsat("run p.mlir --time")[2])


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("opt missing.mlir", 1, "cannot read missing.mlir: No such file"),
        ("opt x.npy", 1, "x.npy is not UTF-8"),
        ("opt p.mlir -o missing/out.mlir", 1, "cannot write missing/out.mlir"),
        ("opt p.mlir --rules p.mlir", 1, "p.mlir:1:1: error: unexpected 'func'"),
        ("run p.mlir x.npy", 1, "takes 2 arguments, got 1"),
        ("run p.mlir x.npy wide.npy", 1, "argument 1 must be float32"),
        ("run p.mlir p.mlir", 1, "not a whole .npy or .npz file"),
        ("run p.mlir objects.npy", 1, "not a whole .npy or .npz file"),
        ("run p.mlir gap.npz", 1, "has arg2 but no arg1"),
        ("run p.mlir -o out.txt", 1, "a .npy or .npz file"),
        ("run p.mlir --threads 0", 2, "must be 1 or more"),
        ("", 2, "usage:"),
    ],
)
def test_bad_input_gets_one_clear_error(eqsat, line, status, message):
    np.save("x.npy", X)
    np.save("wide.npy", X.astype("f8"))
    np.save("objects.npy", np.array([{}]))
    np.savez("gap.npz", arg0=X, arg2=Y)
    got, out, err = eqsat(line)
    assert (got, out) == (status, "") and message in err


def test_an_error_in_standard_input_shows_a_caret_and_no_traceback(eqsat, tmp_path):
    program = (tmp_path / "p.mlir").read_text()
    command = [sys.executable, "-m", "eqsat", "opt", "-"]
    done = subprocess.run(
        command, input=program.replace("%y :", "%z :"), capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines() == [
        "<stdin>:3:31: error: %z is not defined",
        "  %b = stablehlo.subtract %a, %z : tensor<2xf32>",
        "                              ^",
    ]


@pytest.mark.parametrize(("language", "expected"), [("llvm", "define void @main"), ("asm", "ret")])
def test_run_shows_the_generated_code(eqsat, language, expected):
    status, out, _ = eqsat(f"run p.mlir --emit {language}")
    assert status == 0
    assert expected in out


def test_run_profiles_each_kernel(eqsat):
    status, _, err = eqsat("run p.mlir --profile")
    assert status == 0
    assert re.search(r"runs  kernel\n +[\d,.]+ +[\d.]+% +1  tensor<2xf32>: subtract", err)
