"""The prover's meaning of each function of expressions, beside the rule evaluator's."""

from random import Random

import numpy as np
import pytest
from symbolic_values import Broken, Values

from eqsat.checking.properties.membership import satisfied
from eqsat.dsl.bindings import Undefined
from eqsat.dsl.defaults import builtin_properties
from eqsat.dsl.functions import FUNCTIONS, OPERATORS
from eqsat.dsl.properties import Fact
from eqsat.ir.literal import Literal
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, TensorType
from eqsat.proving.semantics import functions
from eqsat.proving.semantics.constants import CONSTANTS, Measure
from eqsat.proving.semantics.tensor import Tensor, unknown_tensor
from eqsat.proving.symbolic.path import Impossible, paths
from eqsat.proving.symbolic.solver import Obstacle, Solver
from eqsat.proving.symbolic.terms import at_most, substituted

# n: an integer, v: a list of them, s: a shape, x: a tensor, t: a type, d: a direction. These become
# unknowns. a: an axis, p: a list of axes, b: a pair of those. These stay known.
SIGNATURES = {
    **dict.fromkeys(["+", "-", "*", "//", "%", "<", "<=", ">", ">=", "==", "!="], "nn"),
    **dict.fromkeys(["min", "max", "sum"], "nnn"),
    **dict.fromkeys(["len", "identity", "sorted", "is_sorted"], "v"),
    **dict.fromkeys(["plus", "minus", "times", "smaller", "larger", "differing"], "vv"),
    **dict.fromkeys(["common", "positions", "flattened", "++"], "vv"),
    **dict.fromkeys(["shape", "rank", "size", "axes", "dtype", "unit_axes", "squeezed"], "x"),
    **dict.fromkeys(["kronecker_shape", "outer_axes", "inner_axes"], "s"),
    **dict.fromkeys(["lhs_labels", "rhs_labels"], "xbbp"),
    **dict.fromkeys(["lowest", "highest", "is_integer"], "t"),
    "negate": "n",
    "[]": "vp",
    "[:]": "vaa",
    "replace": "vpn",
    "repeat": "na",
    "squeezed_axes": "xp",
    "reshaped_axes": "spx",
    "by_label": "ppvn",
    "products": "xpxp",
    "limits": "vss",
    "holds": "tn",
    "negated": "d",
    "mask_bandwidths": "sadn",
    "diagonal_padding": "saa",
}


@pytest.fixture(scope="module")
def solver():
    return Solver()


def argument(kind, rank, rng):
    shape = tuple(rng.choice([0, 1, 1, 2, 2, 3, 6]) for _ in range(rank))
    return {
        "n": rng.choice([-3, -1, 0, 1, 2, 127, 128, 257]),
        "v": tuple(rng.randint(-1, 2) for _ in range(rank)),
        "s": shape,
        "x": TensorType(shape, rng.choice(list(DType))),
        "t": rng.choice(list(DType)),
        "d": rng.choice(DIRECTIONS),
        "a": rng.randrange(rank),
        "p": tuple(rng.sample(range(rank), rng.choice([rank, rank, 1]))),
        "b": rng.choice([((), ()), ((0,), (rank - 1,))]),
    }[kind]


def unknown(value, path, known):
    if isinstance(value, tuple):
        return tuple(unknown(each, path, known) for each in value)
    if isinstance(value, TensorType):
        return Tensor(*unknown((value.shape, value.dtype), path, known), None)
    if isinstance(value, int):
        known[x := path.integer()] = value
        path.conditions |= dict.fromkeys([at_most(value, x), at_most(x, value)])
    else:
        known[x := path.one_of(DIRECTIONS if isinstance(value, str) else DType)] = value
    return x


def test_each_encoded_function_is_tested():
    tested = {*SIGNATURES, *ON_CONSTANTS, "splat", "index", "diagonal_indices"}
    assert {*functions.GENERIC, *functions.SYMBOLIC} <= tested


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_function_has_the_evaluators_value(name, solver):
    rng, compared = Random(name), 0
    for _ in range(10):
        rank = rng.choice([4, 1, 2, 3] if "kronecker" in name else [1, 2, 2, 3])
        arguments = [argument(kind, rank, rng) for kind in SIGNATURES[name]]
        try:
            expected = (FUNCTIONS | OPERATORS)[name](*arguments)
        except (ArithmeticError, LookupError, ValueError):
            continue
        for path in paths(solver):
            known, kinds = {}, zip(SIGNATURES[name], arguments, strict=True)
            symbolic = tuple(x if kind in "apb" else unknown(x, path, known) for kind, x in kinds)
            try:
                result = functions.call(path, name, symbolic)
            except Obstacle:
                break
            if all(known[x] in path.options(x) for x in known if x.op == "choice"):
                assert substituted(path.resolved(result), known) == expected, arguments
                compared += 1
                break
        else:
            pytest.fail(f"no path has {arguments}")
    assert compared


ON_CONSTANTS = {
    **dict.fromkeys(CONSTANTS.keys() - {"splat", "index", "diagonal_indices"}, ((),)),
    "is_neutral": [(op,) for op in COMBINERS],
    "is_true_in_triangle": [(True,), (False,)],
}
ARRAYS = [
    np.asarray(elements).astype(dtype)
    for dtype in (np.float32, np.int8, np.bool_)
    for elements in (
        *(0, -0.0, [1, 1], [4], -1, [0, 1, 2], [[0, 0], [1, 1]], [[2, 1], [1, 2]]),
        *([[0, 1], [1, 0]], [[2, 0], [0, 3]], [[1, 0], [1, 1]], [[1, 1], [0, 1]]),
    )
]


@pytest.mark.parametrize("name", sorted(ON_CONSTANTS))
def test_some_path_describes_each_constant(name, solver):
    described = 0
    for array in ARRAYS:
        for others in ON_CONSTANTS[name]:
            constant = Literal(TensorType(array.shape, DType.of(array)), array.copy())
            try:
                expected = FUNCTIONS[name](constant, *others)
            except (ArithmeticError, LookupError, TypeError, ValueError):
                continue
            try:
                assert any(describes(path, name, array, others, expected) for path in paths(solver))
                described += bool(expected)
            except Obstacle:
                continue
    assert described


def describes(path, name, array, others, expected):
    c = unknown_tensor(path, array.shape, DType.of(array))
    c.is_constant, values = True, Values({c.name: array})
    try:
        result = functions.call(path, name, (c, *others))
        if isinstance(result, Measure):
            result, expected = result.compared(">", 0, False), expected > 0
        if isinstance(result, Tensor):
            return (values.array(result.shape, c.dtype, result.at) == expected.array()).all()
        path.same(result, expected)
        elements = values.array(c.shape, c.dtype, lambda i: path.resolved(c.at(i)))
    except (Broken, Impossible, Undefined):
        return False
    properties = path.known[c.name].properties if path.known else ()
    facts = [Fact(builtin_properties()[each]) for each in properties]
    return elements.tobytes() == array.tobytes() and all(satisfied(f, array).all() for f in facts)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("splat", (3, TensorType((2,), DType.i8))), ("index", (5,)), ("diagonal_indices", (3,))],
)
def test_a_made_constant_is_the_evaluators(name, arguments, solver):
    path, known = next(paths(solver)), {}
    like = [Tensor(each.shape, each.dtype, None) for each in arguments[1:]]
    result = functions.call(path, name, (unknown(arguments[0], path, known), *like))
    shape, expected = substituted(result.shape, known), FUNCTIONS[name](*arguments)
    elements = Values({}).array(shape, result.dtype, lambda i: substituted(result.at(i), known))
    assert Literal(TensorType(shape, result.dtype), elements) == expected
