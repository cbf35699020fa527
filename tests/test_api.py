import pkgutil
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
        (lambda: eqsat.parse(b"bytes"), "expected StableHLO text"),
        (lambda: eqsat.load(3), "expected a path"),
        (lambda: eqsat.optimize(MODULE, "my.rules"), "expected rules"),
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


def test_no_module_hides_a_public_function():
    assert not {module.name for module in pkgutil.iter_modules(eqsat.__path__)} & {*eqsat.__all__}


def test_importing_the_package_or_its_command_loads_nothing_heavy():
    heavy = "{'egglog', 'lark', 'llvmlite', 'numpy', 'scipy'}"
    code = f"import sys, eqsat.cli; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_imports_follow_the_layers():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
