"""Searches for instances of a rule: small programs that it matches, with what it makes of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from eqsat.checking.choices import Choices, Record
from eqsat.checking.drafting import Draft
from eqsat.dsl.application import Answer, Application, Match
from eqsat.dsl.bindings import NoMatch, Operation, Undefined
from eqsat.dsl.rewrite import Apply, Rewrite, Term, Variable, bound_name, operands_of
from eqsat.dsl.rule import Rule
from eqsat.errors import Error
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.types import TensorType, Type

_TRIES = 6  # for each op of a draft
_PATIENCE = 40  # steps of a climb without progress


@dataclass(frozen=True)
class Instance:
    rewrite: Rewrite
    ops: Mapping[str, str]
    record: Record
    match: Match
    answer: Answer | Error

    @cached_property
    def sides(self) -> tuple[Region, Region]:
        """Both sides, over the same parameters. After an error, the right one has no results."""
        matched = list(zip(self.rewrite.matched, self.match, strict=True))
        aliases = {term.name for term, _ in matched if isinstance(term, Apply)}
        variables = {
            bound_name(term) or at: entry
            for at, (term, entry) in enumerate(matched)
            if isinstance(entry, TensorType) and bound_name(term) not in aliases - {None}
        }
        builder = Builder(variables.values())
        named = {name: value for value, name in enumerate(variables)}
        # An alias may be used before the term that it names, so operands are built on demand.
        stack: list[int] = []
        operands: list[list[int]] = []
        for at, (term, _) in enumerate(matched):
            operands.append([stack.pop() for _ in operands_of(term)][::-1])
            stack.append(at)
        places = {
            bound_name(t) or at: at for at, (t, e) in enumerate(matched) if isinstance(e, Operation)
        }

        def left(at: int) -> int:
            if (name := bound_name(matched[at][0]) or at) not in named:
                entry = self.match[places[name]]
                assert isinstance(entry, Operation)
                inputs = tuple(map(left, operands[places[name]]))
                named[name] = builder.append(entry.op, inputs, entry.attrs)
            return named[name]

        def right(term: Term, answer: Iterator[tuple[Operation, Type]]) -> int:
            if isinstance(term, Variable):
                return named[term.name]
            inputs = tuple(right(operand, answer) for operand in operands_of(term))
            (op, attrs), _ = next(answer)
            value = builder.append(op, inputs, attrs)
            if isinstance(term, Apply) and term.name:
                named[term.name] = value
            return value

        lhs = builder.finish(list(map(left, stack)))
        if isinstance(self.answer, Error):
            return lhs, builder.finish([])
        answer = iter(self.answer)
        return lhs, builder.finish([right(term, answer) for term in self.rewrite.rhs])


class _Scoring(Application):
    """An application that continues after a failed condition, to count all that hold."""

    conditions_met, holds = 0, True

    def require(self, condition: bool) -> None:
        self.conditions_met += bool(condition)
        self.holds &= bool(condition)

    def match(self, entries: Iterator[TensorType | Operation]) -> list[TensorType]:
        types = super().match(entries)
        super().require(self.holds)
        return types


class Finder:
    """Hill climbing from a random draft, scored by the conditions that hold, until all do."""

    def __init__(self, rule: Rule, numbers: Sequence[float], rng: Random) -> None:
        self.attempts = 0
        self.undefined: str | None = None  # why an expression had no value, the last time
        self._rule, self._numbers, self._rng = rule, numbers, rng

    def find(self, rewrite: Rewrite, ops: Mapping[str, str], start: Record) -> Instance | None:
        best, record, patience = -1, start, _PATIENCE
        while patience:
            choices = Choices(self._changed(record, best < 0), self._rng, self._numbers)
            progress = self._attempt(rewrite, ops, choices, _TRIES)
            if isinstance(progress, Instance):
                return progress
            patience = _PATIENCE if progress > best else patience - 1
            if progress >= best:
                best, record = progress, choices.record
        return None

    def replay(self, instance: Instance, record: Record) -> Instance | None:
        choices = Choices(record, None, self._numbers)
        found = self._attempt(instance.rewrite, instance.ops, choices, tries=1)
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
        self, rewrite: Rewrite, ops: Mapping[str, str], choices: Choices, tries: int
    ) -> Instance | int:
        self.attempts += 1
        draft = Draft(self._rule, rewrite, ops, choices, tries)
        application = _Scoring(self._rule, rewrite)
        answer: Answer | Error | None = None
        try:
            draft.fill()
            answer = application.answer(draft.entries)
        except NoMatch:
            pass
        except Undefined as undefined:
            self.undefined = str(undefined) if application.holds else self.undefined
        except Error as error:
            answer = error if application.holds else None
        if answer is None:
            return draft.places_filled + application.conditions_met
        return Instance(rewrite, ops, choices.record, draft.entries, answer)
