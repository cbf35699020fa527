import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.ir.verify import verify
from eqsat.optimizer.partition import parts
from programs import assert_identical, build, module_of, ops, random_program, seeds, splat, tensor

SQUARE = tensor(4, 4)


@pytest.fixture(scope="class")
def tiny_parts():
    sizes = {"LARGEST_WHOLE": 4, "LEAST_PART": 2, "LEAST_UNIQUE_PART": 6, "CHOICE_OF_CUTS": 2}
    with pytest.MonkeyPatch.context() as patch:
        for name, size in (sizes | {"LEAST_OVERLAP": 1, "MOST_OVERLAP": 3}).items():
            patch.setattr(parts, f"_{name}", size)
        yield


def stack(layers, activation=lambda number: "tanh"):
    """Each layer begins by undoing the transpose and the negation that the one before ends in."""

    def body(b, x, *weights):
        for number, weight in enumerate(weights):
            x = b.add("transpose", b.add("negate", x), permutation=(1, 0))
            x = b.add("multiply", b.add("add", x, weight), splat(b, 1.0, x))
            x = b.add(activation(number), x)
            x = b.add("negate", b.add("transpose", x, permutation=(1, 0)))
        return b.add("transpose", b.add("negate", x), permutation=(1, 0))

    return build(body, *[SQUARE] * (layers + 1))


def irregular(number):
    return np.random.default_rng(number).choice(["tanh", "exp", "logistic"]).item()


@pytest.mark.usefixtures("tiny_parts")
class TestWithCutsEverywhere:
    @given(seeds)
    def test_parts_that_stay_as_they_are_make_the_same_program(self, seed):
        module, arguments = random_program(seed, steps=25)
        joined = parts.improved_in_parts(
            module.entry.body, lambda part, _: verify(part) or part, lambda _: ()
        )
        verify(joined)
        assert joined.op_count <= module.entry.body.op_count
        want = eqsat.interpret(module, *arguments)
        assert_identical(eqsat.interpret(module_of(joined), *arguments), want)

    @given(seeds)
    def test_optimized_parts_give_the_same_bits(self, seed):
        module, arguments = random_program(seed, steps=8)
        optimized = eqsat.optimize(module, limits=eqsat.Limits(nodes=300)).module
        want = eqsat.interpret(module, *arguments)
        assert_identical(eqsat.interpret(optimized, *arguments), want)

    def test_effects_stay_once_each_and_in_order(self):
        lines = ["%t0 = stablehlo.after_all : !stablehlo.token"]
        for i in range(12):
            lines += [
                f"%n{i} = stablehlo.negate %x{i} : tensor<2xf32>",
                f"%m{i} = stablehlo.negate %n{i} : tensor<2xf32>",
                f"stablehlo.custom_call @tick{i // 2}() {{has_side_effect = true}} : () -> ()",
                f"%r{i}:2 = stablehlo.custom_call @log{i}(%m{i}, %t{i}) {{has_side_effect = true}}"
                " : (tensor<2xf32>, !stablehlo.token) -> (tensor<2xf32>, !stablehlo.token)",
                f"%t{i + 1} = stablehlo.after_all %r{i}#1 : !stablehlo.token",
                f"%x{i + 1} = stablehlo.add %r{i}#0, %x{i} : tensor<2xf32>",
            ]
        text = "\n".join(lines)
        text = f"""func.func @main(%x0: tensor<2xf32>) -> tensor<2xf32> {{
            {text}
            return %x12 : tensor<2xf32>
        }}"""
        optimized = str(eqsat.optimize(eqsat.parse(text)).module)
        assert re.findall(r"(?:tick|log)\d+", optimized) == re.findall(r"(?:tick|log)\d+", text)
        assert "negate" not in optimized


@pytest.mark.parametrize("activation", [lambda _: "tanh", irregular])
def test_every_layer_is_optimized_and_so_is_every_seam(activation):
    module = stack(200, activation)
    optimized = eqsat.optimize(module).module
    counts = Counter(ops(optimized))
    assert (counts["multiply"], counts["transpose"], counts["negate"]) == (0, 1, 0)
    arguments = np.random.default_rng(0).uniform(-9, -1, (201, 4, 4)).astype(np.float32)
    assert_identical(eqsat.interpret(optimized, *arguments), eqsat.interpret(module, *arguments))


def test_a_rule_joins_a_value_and_its_only_reader_however_far_apart_they_are():
    """As a training step computes all gradients, and only then updates the weights."""

    def body(b, x):
        negated = []
        for number in range(400):
            x = b.add(irregular(number), x)
            negated.append(b.add("negate", x))
        for each in negated:
            x = b.add("maximum", x, b.add("negate", each))
        return x

    module = build(body, SQUARE)
    optimized = eqsat.optimize(module).module
    assert "negate" not in ops(optimized)
    x = np.linspace(-3, 3, 16, dtype=np.float32).reshape(4, 4)
    assert_identical(eqsat.interpret(optimized, x), eqsat.interpret(module, x))


def seen_parts(module):
    seen = []
    parts.improved_in_parts(
        module.entry.body, lambda part, _: seen.append(part) or part, lambda _: ()
    )
    return seen


def test_more_equal_layers_make_no_more_work():
    assert len(seen_parts(stack(3000))) == len(seen_parts(stack(300))) < 6


def test_parts_do_not_grow_with_the_program():
    seen = seen_parts(stack(3000, irregular))
    assert max(part.op_count for part in seen) < 1000
    assert sum(part.op_count for part in seen) < 1.2 * stack(3000).entry.body.op_count


def test_a_time_limit_keeps_the_parts_that_are_done(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    put = parts._Stitcher.put

    def put_and_pass_the_limit(*arguments):
        clock[0] = 2.0
        put(*arguments)

    monkeypatch.setattr(parts._Stitcher, "put", put_and_pass_the_limit)
    module = stack(200, irregular)
    result = eqsat.optimize(module, limits=eqsat.Limits(seconds=1, exhaustive=True))
    assert result.report.stop_reason == "time limit"
    assert 0 < ops(result.module).count("multiply") < 200
    arguments = np.full((201, 4, 4), -3, np.float32)
    assert_identical(*(eqsat.interpret(each, *arguments) for each in (result.module, module)))
