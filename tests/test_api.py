import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import eqsat
from programs import build, tensor

ROOT = Path(__file__).parents[1]
MODULE = build(lambda b, x: x, tensor())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: eqsat.optimize(str(MODULE)), "expected a module"),
        (lambda: eqsat.compile(eqsat.optimize(MODULE)), r"such as result\.module"),
        (lambda: eqsat.optimize(abs), r"such as eqsat\.trace"),
        (lambda: eqsat.compile(MODULE, eqsat.default_rules()), "True or False for optimize"),
        (lambda: eqsat.optimize(MODULE, fast_math="no"), "True or False for fast_math"),
        (lambda: eqsat.compare(MODULE, fast_math="no"), "True or False for fast_math"),
        (lambda: eqsat.jit(abs, fast_math="no"), "True or False for fast_math"),
        (lambda: eqsat.interpret(MODULE, {"w": 1.0}, 2.0), "one by one"),
        (lambda: eqsat.parse(__file__), r"call eqsat\.load"),
        (lambda: eqsat.parse(b"bytes"), "expected StableHLO text"),
        (lambda: eqsat.load(3), "expected a path"),
        (lambda: eqsat.optimize(MODULE, "my.rules"), r"load_rules\(path\), got str"),
        (lambda: eqsat.optimize(MODULE, ["my.rules"]), "expected rules"),
        (lambda: eqsat.optimize(MODULE, cost="gpu"), "unknown cost model 'gpu'"),
        (lambda: eqsat.optimize(MODULE, extractor="gredy"), "did you mean 'greedy'"),
        (lambda: eqsat.optimize(MODULE, limits={"rounds": 1}), "expected an eqsat.Limits"),
        (lambda: eqsat.Limits(nodes=-1), "limit on nodes"),
        (lambda: eqsat.compile(MODULE, threads=0), "threads must be"),
    ],
)
def test_misuse_is_an_eqsat_error(call, message):
    with pytest.raises(eqsat.Error, match=message):
        call()


def test_rules_may_be_any_iterable():
    assert eqsat.optimize(MODULE, iter(eqsat.default_rules())).module == MODULE


@pytest.mark.parametrize("step", [1, -1])
def test_a_users_rule_replaces_the_default_one_of_its_name(rules, step):
    mine = rules("rule identity_reshape: abs(abs(x)) => abs(x)")
    both = [*eqsat.default_rules(), *mine][::step]
    module = eqsat.parse("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }""")
    assert "identity_reshape" in eqsat.optimize(module).report.applied
    assert "identity_reshape" not in eqsat.optimize(module, both).report.applied


def test_compile_takes_the_options_of_optimize(rules):
    module, wrong = eqsat.trace(lambda x: -x, 1.0), rules("rule wrong: -x => x")
    assert eqsat.compile(module, rules=wrong, cost="size", extractor="tree")(2.0) == 2
    assert eqsat.compile(module, rules=wrong, cost=lambda op: -1)(2.0) == -2
    assert eqsat.compile(module, rules=wrong, limits=eqsat.Limits(seconds=0))(2.0) == -2


def test_two_rules_of_a_user_cannot_share_a_name(rules):
    both = [*rules("rule r: abs(abs(x)) => abs(x)"), *rules("rule r: -(-x) => x")]
    with pytest.raises(eqsat.Error, match="already defined at"):
        eqsat.optimize(MODULE, both)


def test_no_module_hides_a_public_function():
    assert not {module.name for module in pkgutil.iter_modules(eqsat.__path__)} & {*eqsat.__all__}


@pytest.mark.parametrize("line", ["--help", "--version", "run --help"])
def test_help_imports_nothing_heavy(line):
    command = [Path(sys.executable).with_name("eqsat"), *line.split()]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "eqsat" in imported and "eqsat" in done.stdout
    assert not imported & {"egglog", "highspy", "lark", "llvmlite", "numpy", "scipy"}


def test_imports_follow_the_layers():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
