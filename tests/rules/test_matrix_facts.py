"""The library derives the properties of matrices from NumPy's spellings, and no false ones."""

import numpy as np
import pytest

import eqsat

N = 130  # too large for masks and spectra to fold into constants
EYE = np.eye(N)
PROPERTIES = ["nonnegative", "positive", "nonzero", "symmetric", "semidefinite"]
PROPERTIES += ["positive_definite", "invertible", "orthogonal", "permutation"]
PROPERTIES += ["lower", "upper", "diagonal", "banded(1, 2)"]
SEMIDEFINITE = {"symmetric", "semidefinite"}
DEFINITE = SEMIDEFINITE | {"positive_definite", "invertible"}
DIAGONAL = {"lower", "upper", "diagonal", "symmetric"}

# A function of two matrices and a vector, with all the properties that it is known to have.
CASES = {
    "product": (lambda a, b, v: a @ b.T @ a, set()),
    "gram": (lambda a, b, v: a.T @ a, SEMIDEFINITE),
    "outer": (lambda a, b, v: np.outer(v, v), SEMIDEFINITE),
    "ridge": (lambda a, b, v: a @ a.T / N + 0.1 * EYE, DEFINITE),
    "shifted_down": (lambda a, b, v: a @ a.T - EYE, {"symmetric"}),
    "any_weights": (lambda a, b, v: a.T @ np.diag(v) @ a, {"symmetric"}),
    "squared_weights": (lambda a, b, v: (a.T * v**2) @ a, SEMIDEFINITE),
    "weights_on_the_wrong_axis": (lambda a, b, v: (a * v**2).T @ a, set()),
    "congruence": (lambda a, b, v: a @ (b @ b.T) @ a.T, SEMIDEFINITE),
    "no_congruence": (lambda a, b, v: a @ (b @ b.T) @ a, set()),
    "symmetrized": (lambda a, b, v: (a + a.T) / 2, {"symmetric"}),
    "diagonal": (lambda a, b, v: np.diag(v), DIAGONAL),
    "exp_diagonal": (
        lambda a, b, v: np.diag(np.exp(v)),
        DIAGONAL | DEFINITE | {"nonnegative"},
    ),
    "band": (lambda a, b, v: np.triu(np.tril(a, 2), -1), {"banded(1, 2)"}),
    "triangular_product": (lambda a, b, v: np.tril(a) @ np.triu(b).T, {"lower"}),
    "opposite_triangles": (lambda a, b, v: np.tril(a) @ np.triu(b), set()),
    "cholesky": (lambda a, b, v: np.linalg.cholesky(a).T, {"upper", "invertible"}),
    "q": (lambda a, b, v: np.linalg.qr(a)[0].T, {"orthogonal", "invertible"}),
    "inverse_of_r": (lambda a, b, v: np.linalg.inv(np.linalg.qr(a)[1]), {"upper", "invertible"}),
    "shifted_square": (lambda a, b, v: a * a + 1, {"nonnegative", "positive", "nonzero"}),
}
CONSTANTS = {
    "permutation": (np.roll(EYE, 3, 0), {"permutation", "orthogonal", "invertible", "nonnegative"}),
    "laplacian": (2 * EYE - np.eye(N, k=1) - np.eye(N, k=-1), DEFINITE),
    "band": (np.eye(N, k=2) - np.eye(N, k=-1), {"banded(1, 2)"}),
    "singular": (EYE - 1 / N, {"symmetric", "nonzero"}),
}


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """The properties of a function's result. Each has a rule that fires only on it."""
    path = tmp_path_factory.mktemp("probes") / "probes.rules"
    path.write_text(
        "".join(
            f"rule probe_{k}: eigvalsh(x is {name}, true) => eigvalsh(x, false) + {k + 1}\n"
            for k, name in enumerate(PROPERTIES)
        )
    )
    rules = [*eqsat.default_rules(), *eqsat.load_rules(path)]

    def properties(function):
        module = eqsat.trace(lambda *xs: np.linalg.eigvalsh(function(*xs)), EYE, EYE, EYE[0])
        report = eqsat.optimize(module, rules=rules, fast_math=True).report
        fired = {name for name, counts in report.rules.items() if counts.applied}
        return {name for k, name in enumerate(PROPERTIES) if f"probe_{k}" in fired}

    return properties


@pytest.mark.parametrize("name", CASES)
def test_derives_just_the_true_properties(known, name):
    function, expected = CASES[name]
    assert known(function) == expected


@pytest.mark.parametrize("name", CONSTANTS)
def test_looks_into_constants(known, name):
    constant, expected = CONSTANTS[name]
    assert known(lambda a, *_: np.full_like(a, constant)) == expected
