"""Searches for instances of a rule: small programs that it matches, with what it makes of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from random import Random

from eqsat.checking.choices import Choices, Focus, Record, reaches
from eqsat.checking.comparison import Verdict, compare
from eqsat.checking.coverage import met
from eqsat.checking.drafting import Draft
from eqsat.checking.properties.conclusions import judge
from eqsat.checking.properties.meaning import admits, meaning
from eqsat.checking.properties.membership import is_rounded
from eqsat.checking.properties.premises import Premise
from eqsat.checking.sides import Sides, sides_of
from eqsat.dsl.application import Answer, Application, Facts, Match
from eqsat.dsl.bindings import NoMatch, Operation, Undefined
from eqsat.dsl.properties import Fact
from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule
from eqsat.errors import Error
from eqsat.ir.graph import Region
from eqsat.ir.types import Array, DType, TensorType, parts_of

_TRIES = 6  # for each op of a draft
_PATIENCE = 40  # steps of a climb without progress


@dataclass(frozen=True)
class Instance:
    rewrite: Rewrite
    ops: Mapping[str, str]
    record: Record
    match: Match
    answer: Answer | Error  # empty for a fact
    facts: Facts = ()
    conclusion: Fact | None = None
    met: Mapping[tuple[int, int], int] = field(default_factory=dict)  # see `coverage.met`

    @cached_property
    def _sides(self) -> Sides:
        answer = None if isinstance(self.answer, Error) else self.answer
        return sides_of(self.rewrite, self.match, answer)

    @property
    def sides(self) -> tuple[Region, Region]:
        """Both sides, over the same parameters. A fact or an error has no right results."""
        return self._sides.lhs, self._sides.rhs

    @cached_property
    def premises(self) -> list[Premise]:
        pairs = zip(self.rewrite.premises, self.facts, strict=True)
        return [Premise(self._sides.matched[at], Fact(c.property, each)) for (at, c), each in pairs]

    def verdict(self, arguments: Sequence[Array], fast_math: bool) -> Verdict:
        """Whether the rule or fact is true at these arguments, which must satisfy the premises."""
        lhs, rhs = self.sides
        if self.conclusion:
            return judge(lhs, self.conclusion, arguments, fast_math)
        return compare(lhs, rhs, arguments, fast_math, self.is_rounded)

    @property
    def is_rounded(self) -> bool:
        """Whether arguments may satisfy a premise only up to rounding."""
        return any(at >= len(self.sides[0].parameters) or is_rounded(f) for at, f in self.premises)


@cache
def without_advice(rewrite: Rewrite) -> Rewrite:
    """The rewrite wherever it is true, whether or not it pays."""
    clauses = tuple(clause for clause in rewrite.clauses if not clause.is_advice)
    return rewrite if clauses == rewrite.clauses else replace(rewrite, clauses=clauses)


def _is_to_scale(draft: Draft, answer: Answer | Error, choices: Choices) -> bool:
    """Whether it has the high rank or long axis that is sought, and no huge right side."""
    if choices.sought and not any(reaches(choices.sought, type.shape) for type in draft.types):
        return False
    types = [] if isinstance(answer, Error) else [t for _, type in answer for t in parts_of(type)]
    return all(type.size <= 16 * choices.largest for type in types)


class _Scoring(Application):
    """An application that continues after a failed condition, to count all that hold."""

    conditions_met, holds = 0, True

    @property
    def fits(self) -> bool:
        """Whether the pattern matched, so that the guards were reached."""
        return "result" in self.values

    def require(self, condition: bool) -> None:
        self.conditions_met += bool(condition)
        self.holds &= bool(condition)

    def match(self, entries: Iterator[TensorType | Operation]) -> list[TensorType]:
        types = super().match(entries)
        super().require(self.holds)
        return types


def element_types(match: Sequence[TensorType | Operation]) -> set[DType]:
    """Those of its leaves: variables, constants and iotas."""

    def of(entry: TensorType | Operation) -> Iterator[DType]:
        if isinstance(entry, TensorType):
            yield entry.dtype
        elif entry.op in ("constant", "iota"):
            yield entry.attrs.get("dtype") or entry.attrs["value"].type.dtype

    return {dtype for entry in match for dtype in of(entry)}


class Finder:
    """Hill climbing from a random draft, scored by the conditions that hold, until all do."""

    def __init__(self, rule: Rule, numbers: Sequence[float], rng: Random) -> None:
        self.attempts = 0
        self.admitted: set[DType] = set()  # the element types of drafts, whatever their guards said
        self.undefined: str | None = None  # why an expression had no value, the last time
        self._rule, self._numbers, self._rng = rule, numbers, rng

    def find(
        self,
        rewrite: Rewrite,
        ops: Mapping[str, str],
        start: Record,
        focus: Focus | None = None,
        deciding: tuple[int, int] | None = None,
        patience: int | None = None,
    ) -> Instance | None:
        """`deciding` is the place of an alternative of a guard that must hold, and alone."""
        rewrite = without_advice(rewrite)
        # A variation that does not soon return to an instance is no better than a fresh draft.
        patience = patience or (_PATIENCE // 8 if start and not deciding else _PATIENCE)
        best, record, left = -1, start, patience
        while left:
            is_leap = best < 0 and self._rng.random() < 0.3
            choices = Choices(self._changed(record, is_leap), self._rng, self._numbers, focus)
            progress = self._attempt(rewrite, ops, choices, _TRIES, deciding)
            if isinstance(progress, Instance):
                return progress
            left = patience if progress > best else left - 1
            if progress >= best:
                best, record = progress, choices.record
        return None

    def replay(self, instance: Instance, record: Record) -> Instance | None:
        choices = Choices(record, None, self._numbers)
        found = self._attempt(instance.rewrite, instance.ops, choices, tries=1)
        return found if isinstance(found, Instance) else None

    def varied(self, instance: Instance, focus: Focus, afresh: bool = False) -> Instance | None:
        """The instance with the focus's element type or byte wherever that fits, or a new one."""
        choices = Choices({} if afresh else instance.record, self._rng, self._numbers, focus)
        found = self._attempt(instance.rewrite, instance.ops, choices, tries=2)
        return found if isinstance(found, Instance) else None

    def _changed(self, record: Record, much: bool) -> Record:
        rng, keys = self._rng, list(record)
        if keys and not much and rng.random() < 0.4:
            place, _ = rng.choice(keys)
            return {key: choice for key, choice in record.items() if key[0] != place}
        number = len(keys) // rng.choice([2, 4, 8, 16]) + 1 if much else rng.randint(1, 4)
        dropped = set(rng.sample(keys, min(len(keys), number)))
        return {key: choice for key, choice in record.items() if key not in dropped}

    def _attempt(
        self,
        rewrite: Rewrite,
        ops: Mapping[str, str],
        choices: Choices,
        tries: int,
        deciding: tuple[int, int] | None = None,
    ) -> Instance | int:
        self.attempts += 1
        draft = Draft(self._rule, rewrite, ops, choices, tries)
        try:
            draft.fill()
        except NoMatch:
            return draft.places_filled
        match, application = tuple(draft.entries), _Scoring(self._rule, rewrite, draft.facts)
        answer: Answer | Error | None = None
        conclusion = None
        try:
            if not rewrite.conclusion:
                answer = application.answer(match)
            elif conclusion := application.conclusion(match):
                answer = self.misfit(conclusion, application.values["result"]) or []
        except Undefined as undefined:
            self.undefined = str(undefined) if application.holds else self.undefined
        except Error as error:
            answer = error if application.holds else None
        if application.fits:
            self.admitted |= element_types(match)
        if answer is None:
            return draft.places_filled + application.conditions_met
        held = met(rewrite, application)
        if (deciding and not held[deciding]) or not _is_to_scale(draft, answer, choices):
            return draft.places_filled + application.conditions_met + (deciding in held)
        record = choices.record
        return Instance(rewrite, ops, record, match, answer, draft.facts, conclusion, held)

    def misfit(self, fact: Fact, type: TensorType) -> Error | None:
        """An error if no value of this type can have the property."""
        name, location = f"fact '{self._rule.name}'", self._rule.location
        if not admits(fact.property, type):
            return Error(f"{name} concludes {fact} of a {type}, which cannot have it", location)
        try:
            if fact.property.declaration.meaning:
                meaning(fact, type)
        except Error as error:
            return Error(f"{name} is untestable or wrong: {error.message}", location)
        return None
