"""`eqsat.jit` against `jax.jit`, on two devices. test_jit.py runs this file."""

import runpy
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from frontends.jax.agreement import assert_same
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import eqsat

X = np.random.default_rng(0).standard_normal((4, 4), np.float32)
ON_DEVICE = jnp.asarray(X)


CASES = {
    "pytrees": (lambda p, unused: {"y": [p["w"].T @ p["x"], None]}, {"w": X, "x": ON_DEVICE}, 1),
    "weak types": (lambda s, n, x: (s * 2, n + 1, x * s), 0.5, 3, X.astype(jnp.bfloat16)),
    "64 bits narrow": (lambda x, n: x + n, X.astype(float), np.arange(4)),
    "closed over": (lambda: ON_DEVICE + X.T,),
    "no result": (lambda x: None, X),
    "empty and complex": (lambda x: (x[:0], x * 1j, x > 0), X.T),
    "large": (lambda x: (jnp.tile(x, (100, 100)), x.sum()), X),
    "keys": (lambda k: (jax.random.split(k), jax.random.uniform(k, (3,))), jax.random.key(1)),
    "float0": (jax.grad(lambda x, n: (x * n).sum(), (0, 1), allow_int=True), X, 2),
    "cholesky": (
        lambda x: jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(x @ x.T + 1), True), x),
        X,
    ),
    "solve": (lambda x: (jnp.linalg.solve(x, x.T), jnp.linalg.det(x)), X),
    "scan": (lambda x: jax.lax.scan(lambda c, row: (c + row, c @ row), x[0], x), X),
}


@pytest.mark.parametrize("name", CASES)
def test_results_are_those_of_jax(jit, name):
    function, *arguments = CASES[name]
    assert_same(jit(function)(*arguments), jax.jit(function)(*arguments))


@pytest.mark.parametrize(
    ("make", "dtype"), [(np.array, np.float64), (np.array, bool), (jnp.array, jnp.bfloat16)]
)
def test_large_arrays_that_are_closed_over_are_compiled_in(make, dtype):
    table = make((np.arange(128 * 128).reshape(128, 128) % 5).astype(dtype))

    def function(x):
        rows = jax.lax.fori_loop(0, 3, lambda i, y: y + jnp.asarray(table)[i], x)
        return x @ table.T + rows, table

    x, compiled = np.ones(128, np.float32), eqsat.jit(function)
    expected = jax.tree.map(jnp.array, jax.jit(function)(x))
    assert_same(compiled(x), expected)
    if make is np.array:
        table[...] = 0
        assert_same(compiled(x), expected)


def test_native_code_takes_no_weights_through_text(monkeypatch):
    texts, as_text, table = [], jax.stages.Lowered.as_text, jnp.arange(100_000.0)
    monkeypatch.setattr(
        jax.stages.Lowered, "as_text", lambda self: texts.append(as_text(self)) or texts[-1]
    )
    assert eqsat.jit(lambda i: table[i])(7) == 7
    assert max(map(len, texts)) < table.size


def test_each_signature_is_compiled_once(jit):
    traces = []

    @jit(static_argnames="power")
    def function(x, power, *, shift=0):
        traces.append(power)
        return x ** int(power) + shift

    for _ in range(2):
        assert_same(function(ON_DEVICE, 2), ON_DEVICE**2)
        assert_same(function(ON_DEVICE + 1, 2), (ON_DEVICE + 1) ** 2)
        assert_same(function(ON_DEVICE, 2.0), ON_DEVICE**2)
        assert_same(function(ON_DEVICE[0], power=3, shift=1), ON_DEVICE[0] ** 3 + 1)
    assert traces == [2, 2.0, 3]


def test_jax_shares_its_trace_but_not_its_lowering(jit, rules):
    traces = []

    def function(x):
        traces.append(x)
        return jnp.sin(x)

    wrong = {
        "rules": rules("rule swap: sin(x) => cos(x)"),
        "cost": lambda op: 1 + (op.name == "sin"),
    }
    for compiled, expected in [
        (jit(function, **wrong), jnp.cos),
        (jit(function), jnp.sin),
        (jax.jit(function), jnp.sin),
    ]:
        assert_same(compiled(ON_DEVICE), expected(X))
    assert len(traces) == 1


def test_x64_is_part_of_the_signature(jit):
    function = jit(lambda x: x + jnp.ones(4))
    assert function(X).dtype == np.float32
    with jax.enable_x64(True):
        assert function(X).dtype == np.float64
        assert function(np.full(4, 1e-12))[0] == 1 + 1e-12


def test_a_method(jit):
    class Layer:
        scale = 3

        @jit(static_argnums=0)
        def apply(self, x):
            """Scales."""
            return x * self.scale

    assert_same(Layer().apply(X), ON_DEVICE * 3)
    assert Layer.apply.__doc__ == "Scales."


def test_a_result_outlives_later_calls_and_changes_to_the_argument():
    function, x = eqsat.jit(lambda x: x), np.ones(1 << 16, np.float32)
    first = function(x)
    x += 1
    assert (function(x).min(), first.max()) == (2, 1)


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap, eqsat.jit])
def test_under_a_transformation(jit, transform):
    def function(x):
        return jnp.sin(x).sum()

    def closing_over(x):
        return jit(lambda: function(x))()

    for inner in (jit(function), closing_over):
        assert_same(transform(inner)(X), transform(function)(X))


def test_the_optimized_program_is_the_one_that_runs(jit):
    def function(x):
        return (x + 1e8 * x * x) - 1e8 * x * x

    one = np.float32(1)
    assert (jit(function)(one), jit(function, fast_math=True)(one)) == (0, 1)


def test_xla_keeps_shardings_and_collectives():
    rows = NamedSharding(Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows"))

    @partial(jax.shard_map, mesh=rows.mesh, in_specs=rows.spec, out_specs=rows.spec)
    def centre(block):
        return block - jax.lax.pmean(block.mean(0), "rows")

    got = eqsat.jit(centre, backend="xla")(jax.device_put(X, rows))
    np.testing.assert_allclose(got, X - X.mean(0), atol=1e-6)
    assert got.sharding.is_equivalent_to(rows, 2)
    double = eqsat.jit(lambda x: 2 * x, backend="xla")
    for place in (rows, *jax.devices()):
        x = jax.device_put(X, place)
        assert double(x).sharding.is_equivalent_to(x.sharding, 2)
    np.testing.assert_array_equal(eqsat.jit(lambda x: 2 * x)(jax.device_put(X, rows)), 2 * X)


def test_jax_sees_a_cpu(jit):
    def function(x):
        return jax.lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos)

    exported = jax.export.export(jax.jit(function))(X)
    for each in (function, exported.call):
        assert_same(jit(each)(X), jnp.sin(X))


def test_special_functions_stay_whole():
    seen = set()
    functions = jax.lax.lgamma, jax.lax.digamma, jax.lax.erfc, jax.lax.erf_inv
    compiled = eqsat.jit(
        lambda x: [f(x) for f in functions], rules=[], cost=lambda op: seen.add(op.name) or 1
    )
    assert_same(compiled(abs(X) / 4), [f(abs(X) / 4) for f in functions])
    assert seen - {"parameter"} == {"lgamma", "digamma", "erfc", "erf_inv"}


def test_keys_that_are_closed_over(jit):
    keys = jax.random.split(jax.random.key(0), 2000)

    def function(i):
        return jax.random.uniform(keys[i])

    assert_same(jit(function)(1500), function(1500))


@pytest.mark.parametrize(
    ("options", "argument", "message"),
    [
        ({}, "mean", "static_argnums"),
        ({"static_argnums": 0}, [1], "hashable"),
        ({"static_argnums": 1}, 1, "no argument at position 1"),
        ({"static_argnums": "mode"}, 1, "must be one int"),
        ({"static_argnames": "modes"}, 1, "did you mean 'mode'"),
    ],
)
def test_misuse_is_an_eqsat_error(options, argument, message):
    with pytest.raises(eqsat.Error, match=message):
        eqsat.jit(lambda mode: 0, **options)(argument)


def test_only_xla_takes_references():
    total = jax.new_ref(jnp.zeros(4))

    def add(reference):
        reference[...] += 1

    for function, arguments in ((add, [total]), (lambda: add(total), [])):
        with pytest.raises(eqsat.Error, match='backend="xla"'):
            eqsat.jit(function)(*arguments)
        eqsat.jit(function, backend="xla")(*arguments)
    assert total[...].tolist() == [2] * 4


def test_a_users_rules_and_cost_model_choose_the_program(jit, rules):
    wrong = iter(rules("rule swap: sin(x) => cos(x)"))
    function = jit(jnp.sin, rules=wrong, cost=lambda op: 1 + (op.name == "sin"))
    for x in (X, X[0]):
        np.testing.assert_allclose(function(x), np.cos(x), atol=1e-6)


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "jit_jax.py"))
    assert capsys.readouterr().out == "y = 3.00 x + 2.00\n"


def test_a_result_that_is_kept_in_any_way_is_not_overwritten_by_later_calls():
    function = eqsat.jit(lambda x: jnp.full((256, 256), x))
    keepers = [lambda y: y, np.asarray, lambda y: np.asarray(y)[3:].T, np.from_dlpack, jnp.negative]
    kept = []
    for number, keep in enumerate(keepers * 3):
        kept.append(keep(function(jnp.float32(number))))
        for _ in range(3):
            function(jnp.float32(-1))
    assert [np.unique(np.abs(y)).tolist() for y in kept] == [[n] for n in range(len(kept))]


def test_calls_by_position_follow_types_and_settings(jit):
    function, reference = jit(lambda x: x + x.T), jax.jit(lambda x: x + x.T)
    with jax.enable_x64():
        wide = jnp.asarray(X, jnp.float64)
        assert_same(function(wide), reference(wide))
    mesh = Mesh(jax.devices(), "i")
    sharded = jax.device_put(X, NamedSharding(mesh, PartitionSpec("i")))
    others = ON_DEVICE.astype(jnp.int32), ON_DEVICE.astype(jnp.bfloat16), ON_DEVICE[:2, :2]
    for x in 2 * (ON_DEVICE, wide, X.T, *others, jnp.asarray(2.0), jnp.float32(2)):
        assert_same(function(x), reference(x))
    np.testing.assert_allclose(function(sharded), X + X.T)
    (deleted := ON_DEVICE + 1).delete()
    with pytest.raises(RuntimeError, match="deleted"):
        function(deleted)
