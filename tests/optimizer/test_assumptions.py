import pickle

import numpy as np
import pytest

import eqsat
from eqsat.cli import main

RULE = "rule needless_abs: abs(x is nonnegative) => x"
X, Y = np.float32([-1, 2]), np.float32([-30, 40])
TEXT = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %a = stablehlo.abs %x : tensor<?xf32>
  %b = stablehlo.abs %y : tensor<?xf32>
  %c = stablehlo.add %a, %b : tensor<?xf32>
  return %c : tensor<?xf32>
}"""


def total(x, y):
    return abs(x) + abs(y)


# The assumptions are false, so the results show where they were used.
@pytest.mark.parametrize(
    ("assume", "first"), [({}, 31), ({"y": "nonnegative"}, -29), ({0: ["nonnegative"]}, 29)]
)
def test_every_source_takes_facts_by_name_or_position(rules, build_cache, assume, first):
    for source in (total, eqsat.trace(total, X, Y), TEXT.encode()):
        program = eqsat.compile(source, rules=rules(RULE), assume=assume)
        assert program(X, Y)[0] == program(y=Y, x=X)[0] == first


def test_the_cache_tells_assumptions_apart(rules, build_cache):
    options = ({}, {"x": "nonnegative"}, {"y": "nonnegative"})
    programs = (eqsat.compile(total, rules=rules(RULE), assume=each) for each in options)
    assert [program(X, Y)[0] for program in programs] == [31, 29, -29]


def test_a_saved_program_keeps_assumptions_and_included_properties(rules, tmp_path):
    (tmp_path / "declared.rules").write_text("property mine: x: float")
    mine = rules('include "declared.rules" rule r: abs(x is mine) => x')
    program = eqsat.compile(TEXT.encode(), rules=mine, assume={"y": "mine"})
    assert pickle.loads(pickle.dumps(program))(X, Y)[0] == -29


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_jit_names_the_functions_own_parameters(rules, backend):
    pytest.importorskip("jax")
    table = np.arange(4096, dtype=np.float32)

    def function(unused, scale, pair, y):
        return abs(pair[0]) + scale * abs(pair[1]) + abs(y) + (table * y[1]).min()

    def first(assume):
        options = {"rules": rules(RULE), "assume": assume, "static_argnums": 1}
        return eqsat.jit(function, backend, **options)(X, 2, (X, X), y=Y)[0]

    assert [first({}), first({"pair": "nonnegative"}), first({3: "nonnegative"})] == [33, 27, -27]
    with pytest.raises(eqsat.Error, match="static"):
        first({"scale": "positive"})


def test_the_commands_take_assumptions(tmp_path, capsys):
    (program := tmp_path / "p.mlir").write_text(TEXT.replace("?", "2"))
    (mine := tmp_path / "my.rules").write_text(RULE)
    words = [str(program), "--rules", str(mine), "--assume", "y=nonnegative"]
    assert main(["opt", *words]) == 0 and capsys.readouterr().out.count("abs") == 1
    assert main(["explain", *words]) == 0 and "needless_abs" in capsys.readouterr().out
    assert main(["compare", *words]) == 1 and "give arguments" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("assume", "message"),
    [
        ("symmetric", "must be a dict"),
        ({2: "positive"}, "takes 2 arguments"),
        ({"z": "positive"}, "unknown argument 'z'; the program takes x, y"),
        ({"x": True}, "needs a fact"),
    ],
)
def test_a_malformed_assumption_is_refused(assume, message):
    with pytest.raises(eqsat.Error, match=message):
        eqsat.optimize(eqsat.trace(total, X, Y), assume=assume)
