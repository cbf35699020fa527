"""Counterexamples: shrinking an instance on which a rule fails, and printing it as a program."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqsat.checking.comparison import Verdict, difference
from eqsat.checking.instances import Finder, Instance
from eqsat.checking.properties.conclusions import with_meaning
from eqsat.checking.properties.premises import hold
from eqsat.dsl.rule import Rule
from eqsat.errors import Error
from eqsat.ir.builder import Builder
from eqsat.ir.function import Function
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import Array
from eqsat.ir.work import tensors
from eqsat.reference.interpreter import run_region

_MOST_STEPS = 600
_MOST_SIMPLIFIED_ELEMENTS = 200


@dataclass(frozen=True)
class Counterexample:
    instance: Instance
    arguments: Sequence[Array] | None  # None where the fault is not in a value
    fast_math: bool

    def difference(self) -> str:
        assert self.arguments is not None
        sides, is_rounded = self.instance.sides, self.instance.is_rounded
        return difference(*sides, self.arguments, self.fast_math, is_rounded)

    def complaint(self, rule: Rule) -> str:
        if isinstance(answer := self.instance.answer, Error):
            return answer.message
        if not (fact := self.instance.conclusion):
            return f"{title(rule)} turns {self.difference()}"
        assert self.arguments is not None
        (value,) = run_region(self.instance.sides[0], self.arguments)
        shown = " ".join(np.array2string(value, separator=", ", threshold=16).split())
        return f"{title(rule)} concludes {fact} of {shown}"

    def program(self, rule: Rule) -> str:
        lhs, rhs = self.instance.sides
        if self.arguments is None:
            return f"// The {title(rule)} goes wrong on this program.\n{_text(lhs)}"
        comment = f"// The left side of {title(rule)}, and then its right side."
        results = lhs.results + rhs.results
        if fact := self.instance.conclusion:
            rhs = with_meaning(lhs, fact)
            results = lhs.results + rhs.results * (rhs is not lhs)
            comment = f"// A value that is not {fact}, as {title(rule)} has it"
            comment += "." if rhs is lhs else ", and then what that means."
        builder = Builder([])
        pairs = zip(lhs.parameters, self.arguments, strict=True)
        constants = [builder.constant(Literal(type, data.copy())) for type, data in pairs]
        both = builder.inline(replace(rhs, results=results), constants)
        return f"{comment}\n{_text(builder.finish(both))}"


def title(rule: Rule) -> str:
    return f"{'fact' if rule.directions[0].concluded else 'rule'} '{rule.name}'"


def _text(region: Region) -> str:
    return str(Module((Function("main", without_redundancy(region)),)))


def _size(instance: Instance) -> tuple[int, int]:
    types = tensors([node.type for node in instance.sides[0].nodes])
    elements = sum(math.prod(extent or 3 for extent in t.shape) + t.rank for t in types)
    return elements, sum(instance.record.values())


def shrunk(
    example: Counterexample, finder: Finder, refute: Callable[[Instance], Counterexample | None]
) -> Counterexample:
    """Lowers the choices behind the instance one at a time, and then simplifies the arguments."""
    last_step, before = finder.attempts + _MOST_STEPS, None
    while before is not example:
        before = example
        for key in before.instance.record:
            for lower in range(min(example.instance.record.get(key, 0), 12)):
                if finder.attempts > last_step:
                    return _with_plain_arguments(example)
                record = example.instance.record | {key: lower}
                instance = finder.replay(example.instance, record)
                is_smaller = instance and _size(instance) < _size(example.instance)
                if instance and is_smaller and (smaller := refute(instance)):
                    example = smaller
                    break
    return _with_plain_arguments(example)


def _with_plain_arguments(example: Counterexample) -> Counterexample:
    if example.arguments is None:
        return example
    instance, arguments = example.instance, [np.array(x) for x in example.arguments]
    places = ((x, at) for x in arguments for at in np.ndindex(x.shape))
    for x, at in itertools.islice(places, _MOST_SIMPLIFIED_ELEMENTS):
        for value in (0, 1, x[at]):
            x[at] = value
            is_instance = hold(instance.sides[0], instance.premises, arguments)
            if is_instance and instance.verdict(arguments, example.fast_math) is Verdict.DIFFER:
                break
    return replace(example, arguments=arguments)
