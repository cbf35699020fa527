from itertools import pairwise
from random import Random

import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.ir.types import DType
from eqsat.ir.verify import verify
from eqsat.optimizer.control_flow.simplify import simplified
from eqsat.progress import watching
from eqsat.reference.interpreter import run_region
from programs import assert_identical, module_of, random_program, seeds, tensor

X = tensor(3)
ARGUMENTS = [np.float32([0.5, -1, 2]), np.float32([0.25, 3, -0.0])]


def checked(region, arguments=ARGUMENTS):
    verify(simpler := simplified(region))
    assert_identical(*(tuple(run_region(each, arguments)) for each in (simpler, region)))
    return simpler


def simplify(function):
    return checked(region_of(function, [X, X]))


def work(region):
    return [n.op for n in region.nodes if n.op not in ("parameter", "constant", "project")]


def only(op, region):
    (node,) = (node for node in region.nodes if node.op == op)
    return node


def branch(op, selector, captures, *functions):
    regions = tuple(region_of(f, [each.type for each in captures]) for f in functions)
    return selector.results(op, *captures, regions=regions)


def is_positive(x):
    return x.at(0, 0) > 0


@given(seeds)
def test_random_programs_keep_their_results(seed):
    module, arguments = random_program(seed, steps=25)
    checked(module.entry.body, arguments)


@pytest.mark.parametrize(
    ("op", "selector", "taken"),
    [
        ("if", True, "exp"),
        ("if", False, "tanh"),
        ("case", 0, "exp"),
        ("case", 1, "tanh"),
        ("case", 7, "tanh"),
        ("case", -2, "tanh"),
    ],
)
def test_a_constant_selector_leaves_its_branch(op, selector, taken):
    def program(x, _):
        constant = x.full(selector, dtype=DType.i1 if op == "if" else DType.i32)
        return branch(op, constant, [x], lambda x: [x.op("exp")], lambda x: [x.op("tanh")])

    assert work(simplify(program)) == [taken]


def test_a_selector_that_only_the_rules_can_work_out_does_too():
    def program(x, _):
        n = x.at(0, 0).convert(DType.i32)
        return branch("case", n - n, [x], lambda x: [x.op("exp")], lambda x: [x])

    module = module_of(region_of(program, [X, X]))
    assert work(eqsat.optimize(module).module.entry.body) == ["exp"]


def test_a_branch_keeps_only_the_results_and_captures_that_it_needs():
    def program(x, y):
        branches = (lambda x, z, y: [x + z, y, -y]), (lambda x, z, y: [x * z, y, y])
        return branch("if", is_positive(x), [x, x, y], *branches)[:2]

    region = simplify(program)
    assert only("if", region).operands[1:] == (0,)
    assert len(only("if", region).type.parts) == 1
    assert region.results[1] == 1


def test_a_loop_that_makes_no_trip_is_its_initial_state():
    def program(x, _):
        operands = [x.full(5.0), x]
        types = [each.type for each in operands]
        test, step = (lambda i, _: [i < 5]), (lambda i, x: [i + 1, x * x])
        regions = region_of(test, types), region_of(step, types)
        return operands[0].results("while", x, regions=regions)[1:]

    assert work(simplify(program)) == []


def test_state_stays_if_it_reaches_a_result_on_a_later_trip():
    def program(x, y):
        return repeat(3, lambda _, a, b, c, d: [b, c, c * c, d.op("exp")], [x, x, y, y])[:1]

    loop = only("while", simplify(program))
    assert len(loop.type.parts) == 4
    assert work(loop.attrs.regions[1]) == ["add", "multiply"]


def test_work_on_unchanging_state_leaves_two_nested_loops():
    def inner(_, x, y):
        return [x + y.op("exp").op("tanh"), y]

    region = simplify(lambda x, y: repeat(2, lambda _, *s: repeat(3, inner, s), [x, y]))
    assert work(region) == ["exp", "tanh", "while"]
    assert region.results[1] == 1


def test_a_broadcast_stays_in_the_loop_and_a_constant_moves_into_it():
    def step(_, x, y, scale):
        return [x * scale + y.at(0, 0).op("exp").broadcast((3,), [])]

    region = simplify(lambda x, y: repeat(2, step, [x], y, x.like(2)))
    loop = only("while", region)
    assert [region.nodes[value].op for value in loop.operands[2:]] == ["exp"]
    assert work(loop.attrs.regions[1]) == ["add", "multiply", "broadcast", "add"]


def test_small_work_on_constants_ends_as_a_constant_in_the_loop():
    def step(_, x):
        one, two = x.full(1.0).broadcast((1,), []), x.full(2.0).broadcast((2,), [])
        return [x * one.op("concatenate", two, axis=0).op("exp")]

    region = simplify(lambda x, _: repeat(2, step, [x]))
    assert work(region) == ["while"]
    assert work(only("while", region).attrs.regions[1]) == ["add", "multiply"]


def looping(inside):
    text = f"""func.func @main(%n: tensor<i32>, %x: tensor<i32>) -> tensor<i32> {{
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %r:2 = stablehlo.while(%i = %zero, %s = %zero) : tensor<i32>, tensor<i32> cond {{
        %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      }} do {{
        {inside}
        %next = stablehlo.add %i, %v : tensor<i32>
        %unread = stablehlo.add %s, %i : tensor<i32>
        stablehlo.return %next, %unread : tensor<i32>, tensor<i32>
      }}
      return %r#0 : tensor<i32>
    }}"""
    return simplified(eqsat.parse(text).entry.body)


def test_an_effect_stays_in_its_loop_with_the_state_that_it_reads():
    region = looping(
        """%v = stablehlo.custom_call @next(%x) : (tensor<i32>) -> tensor<i32>
        stablehlo.custom_call @log(%s) {has_side_effect = true} : (tensor<i32>) -> ()"""
    )
    assert work(region) == ["while"]
    assert work(only("while", region).attrs.regions[1]) == ["opaque", "opaque", "add", "add"]


def test_an_inner_loop_that_might_not_end_is_not_hoisted():
    region = looping(
        """%v = stablehlo.while(%k = %x) : tensor<i32> cond {
          %on = stablehlo.compare NE, %k, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %on : tensor<i1>
        } do {
          %other = stablehlo.negate %k : tensor<i32>
          stablehlo.return %other : tensor<i32>
        }"""
    )
    assert work(region) == ["while"]
    assert work(only("while", region).attrs.regions[1]) == ["while", "add"]


def test_state_goes_that_only_an_inner_loop_carries():
    def inner(_, x, y):
        return [x * x, y * x]

    region = simplify(lambda x, y: repeat(2, lambda _, *s: repeat(3, inner, s), [x, y])[:1])
    outer = only("while", region)
    assert len(outer.type.parts) == 2
    assert work(only("while", outer.attrs.regions[1]).attrs.regions[1]) == ["add", "multiply"]


def unread_state(x, y):
    return repeat(1, lambda _, x, y: [-x, y * x], [x, y])


def unread_result(x, y):
    return branch("if", is_positive(x), [x, y], lambda x, y: [-x, y * x], lambda x, y: [x * x, -y])


def constant_state(x, y):
    return repeat(1, lambda _, x, y, z: [x + y, z * z], [x, y], y)


def nested_known_branches(x, y):
    def choose(on_true):
        return lambda x, y: branch("if", is_positive(y), [x, y], on_true, lambda x, y: [x, -y])

    return choose(choose(lambda x, y: [-x, y * y]))(x, y)


@pytest.mark.parametrize(
    "link", [unread_state, unread_result, constant_state, nested_known_branches]
)
def test_a_longer_chain_takes_no_more_passes(link):
    def passes(length):
        def chain(x, y):
            y = y.like(1)
            for _ in range(length):
                x, y = link(x, y)
            return [x]

        shares = []
        with watching(lambda _, share: shares.append(share)):
            simplify(chain)
        return 1 + sum(after <= before for before, after in pairwise(shares))

    assert passes(30) == passes(3)


def tangle(rng, values, depth):
    """More values, from loops and branches whose operands and results are picked at random."""

    def some(most):
        return rng.choices(values, k=rng.randint(1, most))

    def body(size):
        return lambda *xs: rng.choices(tangle(rng, list(xs), depth - 1), k=size)

    for _ in range(rng.randint(0, 4)):
        x, y = rng.choices(values, k=2)
        match rng.randrange(5 if depth else 3):
            case 0:
                values.append(x.like(rng.randint(0, 1)))
            case 1 | 2:
                values.append(x.op(rng.choice(["subtract", "multiply", "atan2"]), y))
            case 3:
                values += branch("if", is_positive(x), some(3), *[body(rng.randint(1, 3))] * 2)
            case 4:
                step = body(len(state := some(4)))
                values += repeat(rng.randint(1, 3), lambda _, *xs, f=step: f(*xs), state, *some(2))
    return values


@given(seeds)
def test_tangled_loops_and_branches_keep_their_results_and_settle(seed):
    region = simplify(lambda *xs: tangle(Random(seed), list(xs), 3)[-2:])
    assert simplified(region) == region
