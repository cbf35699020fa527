"""Chooses the instances on which one direction of a rule is tested.

Half are drawn freely. The rest go where free draws seldom do: to high ranks, to wide and to long
axes, to each element type that is still missing, to each alternative of a guard, and to each value
of a constant of 8 bits.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from eqsat.checking.choices import COUNTABLE, Focus, Scale
from eqsat.checking.coverage import Alternative, alternatives
from eqsat.checking.instances import Finder, Instance, element_types, without_advice
from eqsat.checking.samplers.dtypes import leaf_dtypes
from eqsat.dsl.bindings import Operation
from eqsat.dsl.direction import Direction, arities_up_to
from eqsat.dsl.properties import Property
from eqsat.dsl.rewrite import Constant, Rewrite
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA
from eqsat.ir.types import DType

# As shares of the number of instances that is asked for.
_FOR_EACH_OP, _FOR_EACH_ALTERNATIVE = 1 / 25, 1 / 25
_DEEP, _WIDE, _LONG, _LONG_IF_COUNTING = 1 / 6, 1 / 8, 1 / 25, 1 / 3
_BYTE_VALUES = 256 / 100
_ATTEMPTS_FOR_EACH_INSTANCE = 4
# For a rule that is hard to match: its instances, and the attempts for the first and for the rest.
_FEWEST_INSTANCES, _MOST_OVERTIME, _MOST_VARIATIONS = 20, 40_000, 600
_BYTES = DType.i8, DType.ui8
_COUNTING = {"iota", "convert", "splat"}  # these can turn an extent into a value of a narrow type
_OF_VALUES = {"nonnegative", "positive", "nonzero", "range", "one_hot"}
_ACCUMULATING = {"reduce", "reduce_window", "dot", "convolution", "scatter"}

Target = tuple[Sequence[Rewrite], Mapping[str, str]]


class Survey:
    def __init__(
        self, rule: Rule, direction: Direction, rng: Random, overtime: int = _MOST_OVERTIME
    ) -> None:
        self._overtime = overtime
        arities = arities_up_to(direction.widest + 2)
        self.rewrites = list(map(without_advice, direction.rewrites(arities)))
        clauses = (clause.value for rewrite in self.rewrites[:1] for clause in rewrite.clauses)
        conditions = [direction.lhs, *clauses]
        self.numbers = _numbers([*conditions, direction.rhs])
        self.finder = Finder(rule, _numbers(conditions), rng)
        self.found: list[Instance] = []
        self._words = {e.head for root in (*conditions, direction.rhs) for e in root.walk()}
        self._dtypes: set[DType] = set()
        self._met = Counter[tuple[int, int]]()
        self._rng = rng
        self._targets = self._cases()
        rng.shuffle(self._targets)
        self._turns = itertools.cycle(self._targets)

    def instances(self, asked: int) -> Iterator[Instance]:
        wanted = max(asked, max(1, round(asked * _FOR_EACH_OP)) * len(self._targets))
        for instance in self._phases(asked, wanted):
            self.found.append(instance)
            self._dtypes |= element_types(instance.match)
            self._met.update(instance.met)
            yield instance

    def unmet_types(self) -> list[DType]:
        """The element types that the pattern admits, and no instance had."""
        return [dtype for dtype in DType if dtype in self.finder.admitted - self._dtypes]

    def unmet_alternatives(self) -> list[Alternative]:
        return [each for place, each in self._alternatives().items() if place not in self._met]

    def _alternatives(self) -> dict[tuple[int, int], Alternative]:
        return {each.place: each for rewrite in self.rewrites for each in alternatives(rewrite)}

    def _possible_dtypes(self) -> set[DType]:
        return {dtype for rewrite in self.rewrites[:1] for dtype in leaf_dtypes(rewrite)}

    def _cases(self) -> list[Target]:
        """The cases to cover: each op of each family or, without families, each rewrite."""
        with_op: dict[tuple[str, str], list[Rewrite]] = {}
        for rewrite in self.rewrites:
            for name, ops in rewrite.families.items():
                for op in sorted(ops):
                    with_op.setdefault((name, op), []).append(rewrite)
        targets: list[Target] = [(each, {name: op}) for (name, op), each in with_op.items()]
        return targets or [([rewrite], {}) for rewrite in self.rewrites]

    def _phases(self, asked: int, wanted: int) -> Iterator[Instance]:
        yield from self._free(wanted // 2, wanted, turns=len(self._targets))
        if not self.found:
            return
        yield from self._focused([Focus(Scale.DEEP)] * round(asked * _DEEP))
        yield from self._focused([Focus(Scale.WIDE)] * round(asked * _WIDE))
        yield from self._focused(self._long(asked))
        for dtype in filter(self._possible_dtypes().__contains__, DType):
            yield from self._retyped(dtype)
        for place in self._alternatives():
            yield from self._deciding(place, max(1, round(asked * _FOR_EACH_ALTERNATIVE)))
        yield from self._free(wanted, wanted)
        yield from self._every_byte(min(256, round(asked * _BYTE_VALUES)))

    def _long(self, asked: int) -> list[Focus]:
        """Long axes for the narrow types, and most for those that the rule names."""
        # The interpreter takes a step for each row of a matrix, and for each update of one element.
        if self._words & LINEAR_ALGEBRA:
            return []
        named = [dtype for dtype in COUNTABLE if dtype.name in self._words]
        shorter = [dtype for dtype in COUNTABLE if dtype not in (DType.i16, DType.ui16)]
        if not self._counts():
            dtypes, share = [*named, *shorter], _LONG
        else:
            dtypes, share = [*named, *shorter, *named, *COUNTABLE, *named], _LONG_IF_COUNTING
        if "scatter" in self._words:
            dtypes = [dtype for dtype in dtypes if COUNTABLE[dtype] <= 256]
        turns = itertools.islice(itertools.cycle(dtypes), round(asked * share))
        return [Focus(Scale.LONG, dtype) for dtype in turns]

    def _counts(self) -> bool:
        """Whether the truth of the rule may depend on how far a type can count."""
        if self._words & _COUNTING:
            return True
        is_typed = any(dtype.name in self._words for dtype in COUNTABLE)
        claims = (rewrite.conclusion for rewrite in self.rewrites)
        is_bound = any(claim and _is_of_values(claim.property) for claim in claims)
        return bool(self._words & _ACCUMULATING) and (is_typed or is_bound)

    def _every_byte(self, number: int) -> Iterator[Instance]:
        """For a pattern of elementwise ops, an instance for each value of an 8-bit constant."""
        for dtype in _BYTES:
            known = [each for each in self.found if _has_splat(each, dtype)]
            for byte in range(number) if known else ():
                if instance := self.finder.varied(known[byte % len(known)], Focus(byte=byte)):
                    yield instance

    def _free(self, number: int, wanted: int, turns: int = 0) -> Iterator[Instance]:
        finder, first = self.finder, self.finder.attempts
        budget = (number - len(self.found)) * _ATTEMPTS_FOR_EACH_INSTANCE
        last = first + budget + self._overtime
        for turn in itertools.count():
            if self.found:
                last = min(last, finder.attempts + budget + _MOST_VARIATIONS)
            is_late = finder.attempts > first + budget
            enough = min(wanted, _FEWEST_INSTANCES) if is_late else max(number, 1)
            if turn >= turns and (len(self.found) >= enough or finder.attempts > last):
                return
            if instance := self._next(Focus(Scale.SMALL)):
                yield instance

    def _next(self, focus: Focus, patience: int | None = None) -> Instance | None:
        (rewrites, ops), rng = next(self._turns), self._rng
        # Where instances are rare, most searches start by mutating a known one.
        is_rare = self.finder.attempts > _ATTEMPTS_FOR_EACH_INSTANCE / 2 * len(self.found) + 10
        rewrite, start = rng.choice(rewrites), {}
        if self.found and is_rare and rng.random() < 0.8:
            # The latest have drifted furthest from the first.
            known = self.found[max(rng.randrange(len(self.found)) for _ in range(2))]
            start = known.record
            rewrite = known.rewrite if known.rewrite in rewrites or not ops else rewrite
        instance = self.finder.find(rewrite, ops, start, focus, patience=patience)
        return instance if instance and instance.record != start else None

    def _focused(self, foci: Sequence[Focus]) -> Iterator[Instance]:
        """It soon gives up on a rule that fixes its ranks or extents."""
        last = self.finder.attempts + 3 * _ATTEMPTS_FOR_EACH_INSTANCE * len(foci)
        credit = 5
        for focus in foci:
            if not credit or self.finder.attempts > last:
                return
            instance = self._next(focus, patience=8)
            credit += 2 if instance else -1
            yield from [instance] if instance else []

    def _retyped(self, dtype: DType) -> Iterator[Instance]:
        for turn in range(10):
            if dtype in self._dtypes or (turn > 1 and dtype not in self.finder.admitted):
                return
            known, is_fresh = self._rng.choice(self.found), turn % 3 == 2
            instance = self.finder.varied(known, Focus(Scale.SMALL, dtype), is_fresh)
            if instance and dtype in element_types(instance.match):
                yield instance

    def _deciding(self, place: tuple[int, int], number: int) -> Iterator[Instance]:
        """Instances that owe their match to one alternative."""
        rng, scales, failures = self._rng, itertools.cycle(Scale), 0
        scale = next(scales)
        while self._met[place] < number and failures < 2 * len(Scale):
            known = rng.choice(self.found)
            focus, start = Focus(scale), known.record
            if instance := self.finder.find(known.rewrite, known.ops, start, focus, place):
                yield instance
            else:
                scale, failures = next(scales), failures + 1


def _is_of_values(property: Property) -> bool:
    """Whether it is more than the structure of a matrix."""
    return not property.is_builtin or property.name in _OF_VALUES


def _has_splat(instance: Instance, dtype: DType) -> bool:
    """Whether a small instance is elementwise ops, with such a splat for some `const`."""
    pairs = list(zip(instance.rewrite.matched, instance.match, strict=True))
    ops = [(term, entry) for term, entry in pairs if isinstance(entry, Operation)]
    constants = [entry.attrs["value"] for term, entry in ops if isinstance(term, Constant)]
    return all(entry.op == "constant" or entry.op in ELEMENTWISE for _, entry in ops) and any(
        c.is_splat and c.type.dtype is dtype and 0 < c.type.size < 32 for c in constants
    )


def _numbers(roots: Sequence[Expr]) -> list[float]:
    values = (expr.head for root in roots for expr in root.walk() if expr.form is Form.VALUE)
    return sorted({value for value in values if isinstance(value, int | float)})
