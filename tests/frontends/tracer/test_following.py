"""Arrays made with plain NumPy calls take traced values, and NumPy stays as it is."""

import contextlib
import copy
import dataclasses
import functools
import pickle
import sys
import threading

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.ndimage
import scipy.sparse
from numpy import zeros
from numpy import zeros as blank

import eqsat

X = np.array([1.0, -2.0, 3.0])
GRID = [[1, 2, 2], [0, 1, 0], [0, 0, 1]]


def stored(out, x):
    out[1:] = x[:-1]
    return out


def made_here(n, *, make=zeros):
    return make(n)


@np.errstate(all="ignore")
def decorated(n):
    return blank(n)


@dataclasses.dataclass
class Base:
    n: int

    def __post_init__(self):
        self.buffer = np.ones(self.n)

    def make(self):
        return np.full(self.n, 2.0)


class Derived(Base):
    def make(self):
        return super().make()

    def __call__(self):
        return np.zeros(self.n)

    @classmethod
    def build(cls):
        return cls(3).buffer


def imported_late():
    from numpy import identity

    return identity(3)[0]


def generated():
    try:
        with contextlib.nullcontext():
            yield np.zeros(*[3], dtype=float)
        raise KeyError
    except KeyError:
        yield np.ones(shape=3)
    finally:
        assert np.zeros(1).size


def defined_inside():
    @dataclasses.dataclass
    class Local:
        n: int = 3

    @functools.wraps(made_here)
    def make():
        return [np.zeros(Local().n) for _ in range(2)][1]

    return make()


def without_source():
    exec("def make(): return np.zeros(3)", scope := {"np": np})
    return scope["make"]()


MAKERS = [
    lambda: zeros(3),
    lambda: made_here(3),
    lambda: decorated(3),
    lambda: Derived(3).buffer,
    lambda: Derived(3).make(),
    lambda: Derived(3)(),
    lambda: {"f": functools.partial(made_here, 3)}["f"](),
    lambda: sum(generated()),
    lambda: np.random.default_rng(0).random(3),
    lambda: copy.deepcopy(np.linspace(0, 1, 3)),
    Derived.build,
    imported_late,
    defined_inside,
    without_source,
]


def check(function):
    np.testing.assert_allclose(eqsat.interpret(eqsat.trace(function, X), X), function(X.copy()))


@pytest.mark.parametrize("make", MAKERS)
def test_an_array_takes_traced_values_wherever_it_was_made(make):
    check(lambda x: stored(make(), x))


def test_an_array_without_traced_values_stays_an_ordinary_one():
    def function(x):
        sizes, grid = np.ones(2, int), np.zeros((3, 3))
        sizes[1] = 3
        grid += np.eye(3)
        grid[0, 1:] = 2
        assert (type(grid), np.isscalar(grid[0, 0]), grid.flags.c_contiguous) == (np.ndarray, 1, 1)
        assert pickle.loads(pickle.dumps(grid)).tolist() == grid.tolist() == GRID
        assert memoryview(sizes).shape == (2,) and str(sizes) == "[1 3]" and 3 in sizes
        scale = scipy.linalg.expm(grid).sum() + scipy.ndimage.uniform_filter(grid)[0, 0]
        scale += (scipy.sparse.csr_array(grid) @ np.ones(3))[0] + X[sizes - 1].sum()
        scale += scipy.interpolate.CubicSpline(np.arange(3), grid[0])(0.5)
        picked = x.reshape(sizes)[:, np.zeros(2, int)].sum() if grid.any() else 0
        return scale * picked + sum(x[i] for i in range(sizes[1])) + x[grid[0] > 1].sum()

    check(function)


def test_type_and_hasattr_answer_as_for_the_real_values():
    def function(x):
        values = x, x[0], float(x[0]), np.zeros(2), x[x > 0]
        kinds = [type(y) in (np.ndarray, float) for y in values]
        return np.array(kinds + [hasattr(y, name) for y in values for name in ("__len__", "shape")])

    check(function)


def test_other_threads_see_numpy_and_this_module_unchanged():
    seen, before = [], (dict(vars(np)), dict(globals()), made_here.__code__)

    def look(inner):
        now = dict(vars(np)), dict(globals())
        seen.extend(a[key] is b[key] for a, b in zip(before, now, strict=False) for key in a)
        seen.append(made_here.__code__ is before[2])
        seen.extend(type(y) is np.ndarray for y in (np.zeros(1), made_here(1), inner()))

    def function(x):
        thread = threading.Thread(target=look, args=[lambda: np.zeros(1)])
        thread.start()
        thread.join()
        return stored(made_here(3), x)

    eqsat.trace(function, X)
    assert len(seen) > 100 and all(seen)


def test_a_global_gets_a_real_array(monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", None)

    def function(x):
        global TABLE
        TABLE = np.ones(3)
        return x * TABLE

    eqsat.trace(function, X)
    assert type(TABLE) is np.ndarray


def held_by_a_library(x):
    out = np.zeros(3)
    masked = np.ma.array(out)
    return stored(out, x), masked.sum()


def view_of_a_changed_table(x):
    table = X[:, None] * X
    row = table[x.argmax()]
    table[2] = 9
    return row + 1


def view_by_a_changed_shape(x):
    out, shape = np.zeros(3), [1, 3]
    view = out.reshape(shape)
    shape.reverse()
    return stored(out, x), view


def changed_in_a_branch(x):
    count = np.zeros(1)
    return eqsat.cond(x[0] > 0, lambda: count.__iadd__(1), lambda: count)


@functools.cache
def cached(n):
    return np.zeros(n)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (held_by_a_library, "is also held"),
        (lambda x: stored(np.asarray(X), x), "like=x"),
        (lambda x: stored(cached(3), x), "like=x"),
        (lambda x: stored(np.frombuffer(bytearray(24)), x), "is also held"),
        (lambda x: X[:, None][x.argmax()].fill(0), "outside the code"),
        (view_of_a_changed_table, "changed since"),
        (view_by_a_changed_shape, "cannot store a traced value"),
        (lambda x: np.broadcast_arrays(X, x)[0].fill(0), "outside the code"),
        (changed_in_a_branch, "from outside in place"),
        (lambda x: scipy.ndimage.laplace(stored(np.zeros(3), x)), "scipy.ndimage.laplace"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, advice):
    with pytest.raises(eqsat.Error, match=advice):
        eqsat.trace(function, X)
    assert X.tolist() == [1, -2, 3]


def test_an_installed_package_is_followed_once_it_gets_a_traced_value(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "stencils.py").write_text(
        "import numpy as np\n"
        "def new(n): return np.zeros(n)\n"
        "def shift(x): y = new(3); y[1:] = x[:-1]; return y\n"
    )
    monkeypatch.syspath_prepend(folder)
    import stencils

    check(lambda x: stencils.shift(x))
    del sys.modules["stencils"]


def test_an_error_names_the_line_and_column_of_the_call():
    def function(x):
        return x + np.unique(x)

    with pytest.raises(eqsat.Error) as caught:
        eqsat.trace(lambda x: function(x), X)
    line = function.__code__.co_firstlineno + 1
    assert str(caught.value).startswith(f"{__file__}:{line}:20: error: cannot trace numpy.unique")
    assert "return x + np.unique(x)" in str(caught.value)


def test_a_long_unrolled_loop_gets_advice(monkeypatch):
    def function(x):
        for _ in range(60):
            x = np.sin(x)
        return x

    monkeypatch.setattr("eqsat.frontends.tracer.program._MANY_OPS", 50)
    with pytest.warns(UserWarning, match=r"60 ops.*eqsat\.fori_loop"):
        eqsat.trace(function, X)
    monkeypatch.setattr("eqsat.frontends.tracer.core.scope.MAX_OPS", 50)
    with pytest.raises(eqsat.Error, match=r"eqsat\.fori_loop"):
        eqsat.trace(function, X)
