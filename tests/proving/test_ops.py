"""The prover's meaning of each op, beside the registry and the interpreter."""

from itertools import islice
from random import Random

import numpy as np
import pytest
from symbolic_values import Values

from eqsat.checking.arguments.values import well_conditioned
from eqsat.checking.survey import Survey
from eqsat.dsl.terms import NAMEABLE
from eqsat.errors import Error
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA, OPS
from eqsat.ir.types import DType, Kind, parts_of
from eqsat.proving.equality.matrices import Algebra
from eqsat.proving.semantics.attributes import drawn
from eqsat.proving.semantics.ops import is_encoded, result_of
from eqsat.proving.semantics.tensor import Site, Tensor, unknown_tensor
from eqsat.proving.symbolic.path import Doubt, Impossible, Obligations, Path, paths
from eqsat.proving.symbolic.solver import Solver
from eqsat.proving.symbolic.terms import at_most, both, conjuncts, substituted, term
from eqsat.reference.interpreter import evaluate

ENCODED = sorted(op for op in NAMEABLE if is_encoded(op))
MOVING = [op for op in ENCODED if op not in ELEMENTWISE]
SIZES = {"shape", "start", "limit", "stride", "low", "high", "interior", "sizes"}
SIZES |= {"base_dilation", "window_dilation"}


@pytest.fixture(scope="module")
def solver():
    return Solver()


@pytest.fixture
def instances(rules):
    """Operand types and attributes of an op, as the checker draws them."""

    def draw(op, count):
        operands = "x..." if OPS[op].arity is None else ", ".join("xyz"[: OPS[op].arity])
        free = [f"{a.name}=_" for a in OPS[op].attributes if a.name in ("dtype", "order")]
        call = f"{op}({', '.join(filter(None, [operands, *free]))})"
        (rule,) = rules(f"rule r: {call}{'[0]' * (OPS[op].results > 1)} => 0")
        survey = Survey(rule, rule.directions[0], Random(op))
        for instance in islice(survey.instances(4 * count), count):
            nodes = instance.sides[0].nodes
            node = next(node for node in nodes if node.op == op)
            types = [nodes[at].tensor for at in node.operands]
            if max(each.size for each in (*types, *parts_of(node.type))) <= 48:
                yield types, dict(node.attrs), node.type

    return draw


def operand(op, type, rng):
    if op in LINEAR_ALGEBRA and type.dtype.kind in Kind.INEXACT:
        return well_conditioned(type, rng, is_definite="cholesky" in op)
    if op == "lu_solve":
        return np.argsort(rng.random(type.shape), -1).astype(np.int32)
    is_natural = type.dtype.kind in Kind.UNSIGNED | Kind.BOOL
    return rng.integers(0 if is_natural else -1, 3, type.shape).astype(type.dtype.numpy)


def symbolic_result(path, op, types, attrs, part, known):
    """With an unknown in place of each extent and size, and `known` for its value."""

    def unknown(value):
        if value <= 1:  # as a pattern has them where it matters
            return value
        if value not in known.values():
            known[x := path.integer()] = value
            path.conditions |= dict.fromkeys(conjuncts(both(at_most(value, x), at_most(x, value))))
        return next(x for x in known if known[x] == value)

    xs = [unknown_tensor(path, tuple(map(unknown, type.shape)), type.dtype) for type in types]
    attrs = {k: tuple(map(unknown, v)) if k in SIZES else v for k, v in attrs.items()}
    attrs |= {"index": part} if OPS[op].results > 1 else {}
    return xs, result_of(Site(path, Obligations(path, "invalid")), op, xs, attrs)


@pytest.mark.parametrize("op", MOVING)
def test_elements_are_the_interpreters(op, instances, solver):
    rng, compared = np.random.default_rng(0), 0
    for types, attrs, type in instances(op, 12):
        if any(each.dtype.is_half for each in (*types, *parts_of(type))):
            continue  # they accumulate in f32
        arrays = [operand(op, each, rng) for each in types]
        with np.errstate(all="ignore"):
            results = evaluate(op, arrays, attrs)
        for part, expected in enumerate(results if isinstance(results, list) else [results]):
            path, known = Path(solver, []), {}
            xs, result = symbolic_result(path, op, types, attrs, part, known)
            shape = substituted(path.resolved(result.shape), known)
            assert (shape, result.dtype) == (expected.shape, DType.of(expected))
            values = Values({x.name: array for x, array in zip(xs, arrays, strict=True)})
            index = tuple(path.fresh() for _ in shape)
            for element in forms(path, result, index):
                got = values.array(
                    shape,
                    result.dtype,
                    lambda at: substituted(element, known | dict(zip(index, at, strict=True))),  # noqa: B023
                )
                np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4, err_msg=str(attrs))
            compared += expected.size
    assert compared


def forms(path, result, index):
    """As the op gives it, lowered, and as a sum of summands."""
    yield (element := path.resolved(result.at(index)))
    algebra, dtype = Algebra(path, is_real=False), result.dtype
    ranges = zip(index, path.resolved(result.shape), strict=True)
    given = conjuncts(both(*(both(at_most(0, i), at_most(i + 1, n)) for i, n in ranges)))
    yield (lowered := algebra.lowering.lowered(element, given))
    summands = algebra.sums.summands(lowered, given)
    if not any("unknown" in factor.ops for each in summands for factor, _ in each.factors):
        total = term("literal", dtype, "0")
        for summand in summands:
            total = term("apply", dtype, "add", (), (total, summand.as_term(dtype)))
        yield total


def changed(value, rng):
    if isinstance(value, tuple) and value:
        at = rng.randrange(len(value))
        new = (changed(value[at], rng),) * (isinstance(value[at], tuple) or rng.choice([1, 1, 0]))
        return value[:at] + new + value[at + 1 :]
    if isinstance(value, DType):
        return rng.choice(list(DType))
    return value + rng.choice([-2, -1, 1, 2]) if type(value) is int else value


@pytest.mark.parametrize("op", ENCODED)
def test_an_op_is_valid_just_where_the_registry_says(op, instances, solver):
    rng = Random(0)
    for types, attrs, _ in instances(op, 3 if op in ELEMENTWISE else 8):
        for _ in range(8):
            places = [*range(len(types)), *attrs]
            wrong, wrong_attrs, at = list(types), dict(attrs), rng.choice(places)
            if isinstance(at, str):
                wrong_attrs[at] = changed(attrs[at], rng)
            elif rng.random() < 0.5:
                wrong[at] = types[at].with_dtype(changed(types[at].dtype, rng))
            else:
                wrong[at] = types[at].with_shape(tuple(map(abs, changed(types[at].shape, rng))))
            try:
                expected = parts_of(OPS[op].result_type(wrong, wrong_attrs))[0]
            except Error:
                expected = None
            path = Path(solver, [])
            xs = [unknown_tensor(path, type.shape, type.dtype) for type in wrong]
            part = {"index": 0} if OPS[op].results > 1 else {}
            try:
                result = result_of(Site(path, Obligations(path, "")), op, xs, wrong_attrs | part)
            except Doubt:
                result = None
            got = result and (result.shape, result.dtype)
            assert got == (expected and (expected.shape, expected.dtype)), (wrong, wrong_attrs)


@pytest.mark.parametrize("op", MOVING)
def test_some_path_has_the_attributes_of_each_instance(op, instances, solver):
    for types, attrs, type in instances(op, 6):
        rank = parts_of(type)[0].rank
        if max([rank, *(each.rank for each in types)]) > 3:
            continue
        wanted = {k: v for k, v in attrs.items() if k not in ("dtype", "precision", "algorithm")}
        for path in paths(solver):
            xs = [Tensor(each.shape, each.dtype, None) for each in types]
            try:
                found = drawn(path, op, xs, range(rank, rank + 1), ())
                path.same(tuple(found[name] for name in wanted), tuple(wanted.values()))
                break
            except Impossible:
                continue
        else:
            pytest.fail(f"no path has {attrs}")
