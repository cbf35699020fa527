"""Rules over linear algebra, and over ops with several results."""

import numpy as np
import pytest

import eqsat
from eqsat.checking.check import check_rule
from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.tensor import region_of
from eqsat.ir.function import Function
from eqsat.ir.module import Module
from eqsat.ir.types import DType, TensorType

SHARED = 'rule r requires fast_math: solve(a, b) => lu_solve(lu(a)[0], lu(a)[2], b, "NO_TRANSPOSE")'
SOUND = [
    SHARED,
    'rule r requires fast_math: lu_solve(lu(a)[0], lu(a)[2], b, "NO_TRANSPOSE") => solve(a, b)',
    "rule r: svd(a, full)[1] => svdvals(a)",
    "rule r: eigvalsh(a, lower) => eigh(a, lower)[0]",
    """rule r requires fast_math: qr(a: [m, n], false)[0]
       => householder_product(householder(a)[0], householder(a)[1]) if m >= n""",
    "rule r requires fast_math: matrix_inverse(matrix_inverse(a)) => a",
    "rule r requires fast_math: log(abs(determinant(a))) => log_determinant(a)",
    """rule r requires fast_math: log_determinant(cholesky(a: float, lower) as f)
       => log(determinant(f))""",
    "rule r: top_k(top_k(x, j)[0], k)[0] => top_k(x, k)[0]",
]
WRONG = [
    SHARED.replace("NO_TRANSPOSE", "TRANSPOSE"),
    SHARED.replace("[2]", "[1]"),
    "rule r: eigh(a, lower)[0] => eigvalsh(a, not lower)",
    """rule r requires fast_math: log_determinant(a: float)
       => 2 * log_determinant(cholesky(a, true))""",
    "rule r requires fast_math: determinant(matrix_inverse(a)) => determinant(a)",
    "rule r: lu(a: [n, n])[1] => lu(a)[2]",
]


@pytest.mark.parametrize("text", SOUND)
def test_the_checker_accepts(rules, text):
    outcome = check_rule(*rules(text), instances=12, seed=0)
    assert outcome.error is None
    assert outcome.instances >= 12


@pytest.mark.parametrize("text", WRONG)
def test_the_checker_refutes(rules, text):
    outcome = check_rule(*rules(text), instances=40, seed=0)
    assert "turns" in str(outcome.error)
    assert eqsat.parse(outcome.program)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule r: lu(a) => a", r"lu has 3 results; pick one"),
        ("rule r: lu(a)[3] => a", "numbers 0 to 2"),
        ("rule r: lu(a)[i] => a", "numbers 0 to 2"),
        ("rule r: abs(a)[0] => a", "expected a tensor"),
        ("rule r for f in lu | abs: f(a) => a", "cannot be in a family"),
        ("rule r: lu(const c)[0] => const eval(lu(c)[0])", "eval cannot compute"),
    ],
)
def test_mistakes_are_explained(rules, text, message):
    with pytest.raises(eqsat.Error, match=message):
        rules(text)


def module_of(function, *shapes):
    body = region_of(function, [TensorType(shape, DType.f64) for shape in shapes])
    return Module((Function("main", body),))


def ops_of(module):
    return [node.op for node in module.entry.body.nodes]


def test_solves_come_to_share_a_factorization(rules):
    module = module_of(lambda a, b, c: [la.solve(a, b), la.solve(a, c)], (50, 50), (50, 1), (50, 2))
    superseding = rules(SHARED.replace(":", " supersedes:"))
    result = eqsat.optimize(module, rules=superseding, cost="flops", fast_math=True)
    assert [ops_of(result.module).count(op) for op in ("lu", "lu_solve", "solve")] == [1, 2, 0]
    assert list(result.report.used) == ["r"]


def test_the_names_of_these_ops_are_still_free(rules):
    text = "rule solve for lu in negate | not: lu(lu(qr) as svd) => qr let eigh = rank(svd)"
    module = module_of(lambda x: [-(-x)], (3,))  # noqa: B002
    assert ops_of(eqsat.optimize(module, rules=rules(text)).module) == ["parameter"]


def test_functions_of_a_constant_matrix_fold():
    module = module_of(lambda x: [x * la.inverse(la.cholesky(x.table(4 * np.eye(2))))], (2, 2))
    optimized = eqsat.optimize(module).module
    assert not {"cholesky", "matrix_inverse"} & set(ops_of(optimized))
    assert eqsat.interpret(optimized, np.ones((2, 2))).tolist() == [[0.5, 0], [0, 0.5]]
