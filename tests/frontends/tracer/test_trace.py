import math
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import eqsat

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def assign_into_numpy(x, key):
    X[0][key] = x[0, key]


def add_into_numpy(x):
    total = X[0]
    total += x[0]


def read_after_write_to_reshape(x):
    x.reshape(-1)[0] = 1
    return x


def leak_from_loop(x):
    seen = []
    eqsat.fori_loop(0, 2, lambda i, y: seen.append(y) or y, x)
    return seen[0]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x.sum() > 0 else -x, "np.where.* eqsat.cond"),
        (lambda x: max(x[0], 0), "np.maximum"),
        (lambda x: range(x.argmax()), "eqsat.fori_loop"),
        (lambda x: x[x.argmax() :], r"x\[i \+ np.arange"),
        (lambda x: math.gamma(x.sum()), "Use NumPy's functions"),
        (lambda x: x.item(), "only an array of one element"),
        (lambda x: {x.sum(): 1}, "needs a real array or number"),
        (lambda x: x[x > 0] + x[x > 1], "different masks"),
        (lambda x: x[x > 0] + np.ones(6), "depends on the data"),
        (lambda x: np.sort(x[x > 0]), "cannot trace sort here"),
        (lambda x: x.__setitem__(x > 0, x[0]), "depends on the data"),
        (lambda x: np.bincount(x[0].astype(int)), "minlength="),
        (lambda x: np.histogram(x, "auto"), "give a number or edges"),
        (lambda x: scipy.linalg.expm(x[:, :2]), "cannot trace scipy.linalg.expm"),
        (lambda x: scipy.linalg.qr(x, pivoting=True), "unexpected keyword argument 'pivoting'"),
        (lambda x: assign_into_numpy(x, 0), "like=x"),
        (lambda x: assign_into_numpy(x, slice(None)), "like=x"),
        (add_into_numpy, r"a = a \+ x"),
        (lambda x: x[x > 0], "depends on the data.* np.where"),
        (lambda x: np.where(x), "depends on the data"),
        (np.unique, "cannot trace numpy.unique; the size"),
        (np.linalg.eig, "cannot trace numpy.linalg.eig; .* pass its result as an argument"),
        (scipy.special.j0, "cannot trace j0"),
        (lambda x: x.view(np.int32), "cannot trace ndarray.view"),
        (lambda x: x.sum(out=x), r"needs <traced float32 of shape \(\)> for out"),
        (lambda x: x.take(9, mode="wrap"), "unexpected keyword argument 'mode'"),
        (lambda x: eqsat.fori_loop(0, 2, lambda i, y: y * 2**-i, x), r"write 2\.0 \*\* i"),
        (lambda x: [1, 2] * x.argmax(), "cannot repeat a sequence"),
        (lambda x: np.linalg.inv(x[:, :2].astype(np.float16)), "does not support float16"),
        (lambda x: x + x.T, "cannot broadcast"),
        (lambda x: x @ x, r"shapes \(2, 3\) and \(2, 3\)"),
        (lambda x: x[2], "out of bounds"),
        (lambda x: x.sum(2), "axis 2 is out of bounds"),
        (lambda x: x[:0].max(), "needs initial="),
        (lambda x: x.astype(np.uint8) + 256, "out of bounds for uint8"),
        (lambda x: x.astype(int) ** -1, "negative integer powers"),
        (lambda x: x.astype(int).__iadd__(0.5), "cannot store float64"),
        (lambda x: x.astype(str), "use numbers"),
        (lambda x: x.fill(0), "must return its results"),
        (read_after_write_to_reshape, r"\.copy\(\)"),
        (leak_from_loop, "return it from there"),
        (lambda x: eqsat.fori_loop(0, 2, lambda i, y: x.fill(0), x), "from outside in place"),
        (lambda x: eqsat.fori_loop(0, 2, lambda i, y: y[0], x), "must return what it takes"),
        (lambda x: eqsat.fori_loop(0, 2, lambda i, y: (y, y), x), "must return what it takes"),
        (lambda x: eqsat.fori_loop(0, 2, lambda i, y: y + np.float64(1), x), "use .astype"),
        (lambda x: eqsat.fori_loop(0, x.sum(), lambda i, y: y, x), "must be integers"),
        (lambda x: eqsat.cond(x > 0, lambda: x, lambda: -x), "must be one value"),
        (lambda x: eqsat.cond(x.any(), lambda: x, lambda: x.T), "both branches"),
        (lambda x: eqsat.cond(x.any(), x, -x), "expected a function"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_advice(function, advice):
    with pytest.raises(eqsat.Error, match=advice):
        eqsat.trace(function, X)


def test_an_example_must_be_an_array_or_a_number():
    with pytest.raises(eqsat.Error, match=r"got str; bind other arguments with functools\.partial"):
        eqsat.trace(lambda x, mode: x, X, "same")


def test_the_leaves_of_containers_are_the_arguments_and_results():
    pair = namedtuple("pair", "scale shift")
    module = eqsat.trace(
        lambda p, d: {"y": d["x"] * p.scale, "rest": [p.shift]}, pair(2, 0.5), {"x": X}
    )
    y, shift = eqsat.interpret(module, 3, 1.5, X)
    assert (y.tolist(), y.dtype, shift) == ((3 * X).tolist(), np.float32, 1.5)


def test_a_loop_stays_a_loop():
    module = eqsat.trace(lambda x: eqsat.fori_loop(0, 10**9, lambda i, y: y * x, x), X)
    assert str(module).count("stablehlo.while") == str(module).count("stablehlo.multiply") == 1


def test_a_long_chain_of_views_needs_no_recursion():
    def function(x):
        view = x
        for _ in range(2000):
            view = view.T
        view += 1
        return x, view

    for result in eqsat.interpret(eqsat.trace(function, X), X):
        np.testing.assert_array_equal(result, X + 1)


def test_a_notebook_shows_the_start_of_a_module_and_the_report_of_a_result():
    long = eqsat.trace(lambda x: sum([x] * 300) + np.arange(600).reshape(100, 2, 3), X)
    assert "tensor&lt;2x3xf32&gt;" in long._repr_html_()
    assert "more lines" in long._repr_html_()
    result = eqsat.optimize(eqsat.trace(lambda x: x.T.T, X))
    assert "2 -&gt; 0" in result._repr_html_()
    assert "func.func" in result._repr_html_()
    assert "ops      2 -> 0" in repr(result)


def test_the_example_runs():
    example = Path(__file__).parents[3] / "examples" / "trace_numpy.py"
    assert "agrees with NumPy: True" in subprocess.check_output(
        [sys.executable, example], text=True
    )
