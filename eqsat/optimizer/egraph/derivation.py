"""Explanations: the rule applications that lead from the input to an extracted program.

Saturation records no proofs. It is deterministic, so this replays it and mirrors each step in
`Proofs`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from eqsat.dsl.bindings import Operation
from eqsat.dsl.properties import Fact
from eqsat.dsl.rewrite import Apply, Term, Variable, operands_of
from eqsat.ir.graph import Region
from eqsat.ir.types import Ints
from eqsat.optimizer.egraph.encoding import OP_NAMES, EGraph
from eqsat.optimizer.egraph.labelling import Unlabelled
from eqsat.optimizer.egraph.matcher import FactMatcher, Matcher, RuleMatcher
from eqsat.optimizer.egraph.proofs import Proofs
from eqsat.optimizer.egraph.scheduler import Recipe, Saturation, replay

Premises = list[tuple[int, int]]  # terms that must exist, each with one that must equal it


def rules_used(choices: Iterable[tuple[Saturation, Region]]) -> dict[str, int]:
    return dict(Counter(name for choice in choices for name in _derivation(*choice)))


def _derivation(saturation: Saturation, chosen: Region) -> list[str]:
    """The name of the rule of each application that `chosen` depends on, earliest first."""
    if chosen == saturation.recipe.region:
        return []
    recorder = _Recorder()
    before = recorder.add_input(saturation.recipe)
    replay(saturation.recipe, saturation.steps, recorder.record)
    premises: Premises = []
    after = recorder.add_region(chosen, partial(recorder.match, premises))
    return recorder.needed([*premises, *zip(before, after, strict=True)])


class _Recorder:
    def __init__(self) -> None:
        self.proofs = Proofs()
        self._applications: list[tuple[str, Premises]] = []
        self._makers: dict[int, int] = {}  # for a term, the application that first built it
        self._facts: list[tuple[Fact, int, int]] = []  # each with its term and its application
        self._supports: dict[int, list[int]] = {}  # for an application, those of its facts
        self._terms: dict[int, int] = {}  # by the handle of an e-class

    def add_input(self, recipe: Recipe) -> list[int]:
        """The terms of the results. Each equality of a builtin counts as an application."""
        nodes = recipe.region.nodes + recipe.offered
        every = replace(recipe.region, nodes=nodes, results=tuple(range(len(nodes))))
        terms = self.add_region(every, self.proofs.add)
        for builtin, value, form in recipe.equalities:
            self._supports[number := len(self._applications)] = []
            self._applications.append((builtin, []))
            self.proofs.union(terms[value], terms[form], number)
        return [terms[result] for result in recipe.region.results]

    def add_region(self, region: Region, add: Callable[[Operation, Ints], int]) -> list[int]:
        terms: list[int] = []
        for node in region.nodes:
            terms.append(
                add(Operation(node.op, node.attrs), tuple(terms[v] for v in node.operands))
            )
        return [terms[result] for result in region.results]

    def match(self, premises: Premises, head: Operation, operands: Ints) -> int:
        """Adds a term that is congruent to an e-node, and notes that congruence as a premise."""
        enode, term = self.proofs.lookup(head, operands), self.proofs.add(head, operands)
        assert enode is not None
        premises.append((enode, term))
        return term

    def needed(self, goals: Premises) -> list[str]:
        found: set[int] = set()
        edges: set[int] = set()
        while goals:
            enode, term = goals.pop()
            makers = [self._makers[enode]] if enode in self._makers else []
            pending = [*makers, *self.proofs.reasons(enode, term, edges)]
            while pending:
                if (application := pending.pop()) not in found:
                    found.add(application)
                    goals += self._applications[application][1]
                    pending += self._supports[application]
        return [self._applications[application][0] for application in sorted(found)]

    def record(self, egraph: EGraph, firing: Sequence[Matcher]) -> None:
        self._name_eclasses(egraph.decoded())
        matches = [
            (matcher, key, tuple(map(self._oldest, eclasses)))
            for matcher in firing
            for key, eclasses in matcher.pending
        ]
        for match in sorted(matches, key=lambda match: (match[0].rule.name, match[2])):
            self._apply(egraph, *match)

    def _oldest(self, eclass: int) -> int:
        return self.proofs.oldest(self._terms[eclass])

    def _name_eclasses(self, nodes: Sequence[Unlabelled]) -> None:
        terms = self._terms
        while nodes := [node for node in nodes if node.eclass not in terms]:
            for op, attrs, operands, eclass in nodes:
                if eclass not in terms and all(operand in terms for operand in operands):
                    term = self.proofs.lookup(
                        Operation(op, attrs), map(terms.__getitem__, operands)
                    )
                    assert term is not None
                    terms[eclass] = term

    def _sources(self, fact: Fact, term: int) -> set[tuple[int, int]]:
        """The term and application that first gave `fact`, or each bound of it. None if assumed."""
        property, oldest = fact.property, self.proofs.oldest
        alike = [
            (each.arguments, (other, application))
            for each, other, application in self._facts
            if each.property == property
            and property.key(each.arguments) == property.key(fact.arguments)
            and oldest(other) == oldest(term)
        ]
        places = [at for at, bound in enumerate(property.bounds) if bound]
        givers = [[s for xs, s in alike if xs[at] == fact.arguments[at]] for at in places]
        return {sources[0] for sources in givers or [[s for _, s in alike]] if sources}

    def _apply(self, egraph: EGraph, matcher: Matcher, key: Ints, eclasses: Ints) -> None:
        pattern, number = matcher.pattern, len(self._applications)
        premises: Premises = []
        self._applications.append((matcher.rule.name, premises))
        bound = dict(zip(pattern.query.eclasses, eclasses, strict=True))
        stack: list[int] = []
        entries = zip(
            matcher.rewrite.matched, pattern.eclasses, matcher.search.keys[key], strict=True
        )
        for term, eclass, entry in entries:
            if not isinstance(term, Variable):
                assert isinstance(entry, Operation)
                operands = [stack.pop() for _ in operands_of(term)]
                bound[eclass] = self.match(premises, entry, tuple(reversed(operands)))
            stack.append(bound[eclass])
        self._supports[number] = []
        for (at, claim), arguments in zip(
            matcher.rewrite.premises, matcher.facts(key), strict=True
        ):
            subject = bound[pattern.eclasses[at]]
            for other, application in self._sources(Fact(claim.property, arguments), subject):
                premises.append((other, subject))
                self._supports[number].append(application)
        if isinstance(matcher, FactMatcher):
            self._facts.append((matcher.conclusions[key], stack[0], number))
            return
        assert isinstance(matcher, RuleMatcher)
        named = {name: bound[pattern.query.eclasses[at]] for name, at in pattern.named.items()}

        def build(term: Term, operations: Iterator[Operation]) -> int:
            if isinstance(term, Variable):
                return named[term.name]
            operands = tuple(build(operand, operations) for operand in operands_of(term))
            operation = next(operations)
            is_new = self.proofs.lookup(operation, operands) is None
            built = self.proofs.add(operation, operands)
            if is_new:
                self._makers[built] = number
            if isinstance(term, Apply) and term.name:
                named[term.name] = built
            return built

        operations = (
            Operation(OP_NAMES[op], egraph.attrs.values[attrs])
            for op, attrs, _ in matcher.answers[key]
        )
        for left, term in zip(stack, matcher.rewrite.rhs, strict=True):
            self.proofs.union(left, build(term, operations), number)
