"""Compiles a rewrite to egglog rules, and answers the questions that they ask.

egglog finds the structure and Python decides on types and attributes, once for each distinct
`key` of them. Three rules connect the two, so that nothing is merged before Python has checked
its type and the scheduler has counted it:

    ask:   the pattern                               -> (match key root x...), (need key)
    join:  (match key root x...), (answer key ids)   -> (ready ids root x...)
    fire:  (ready ids root x...)                     -> build, union, (fired ids root x...)
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping

from eqsat.dsl.application import Operation, Undefined, apply
from eqsat.dsl.rule import Apply, Constant, Rewrite, Rule, Term, Variable, subterms
from eqsat.dsl.spreads import written_name
from eqsat.egraph.encoding import OP_IDS, OP_NAMES, EGraph, words
from eqsat.ir.types import Ints, TensorType, as_tensor


class Matcher:
    def __init__(
        self, egraph: EGraph, rule: Rule, rewrite: Rewrite, number: int, phase: str
    ) -> None:
        self.rule = rule
        self.rewrite = rewrite
        self.fire_ruleset = f"fire{number}"
        self.skipped = 0
        self._egraph = egraph
        self._number = number
        self._answered: set[Ints] = set()
        self._key: list[str] = []
        self._facts: list[str] = []
        self._eclasses: dict[str, str] = {}
        self._fresh = (f"v{i}" for i in itertools.count())
        self._declare(phase)

    def _declare(self, phase: str) -> None:
        n, run = self._number, self._egraph.engine.run
        root = self._query(self.rewrite.lhs)
        used = (term.name for term in subterms(self.rewrite.rhs) if isinstance(term, Variable))
        eclasses = [root, *dict.fromkeys(self._eclasses[name] for name in used)]
        ids = [next(self._fresh) for _ in range(3 * len(self.rewrite.built))]
        actions: list[str] = []
        built = self._build(self.rewrite.rhs, iter(ids), actions)

        def relation(name: str, integers: list[str], terms: list[str]) -> str:
            run(f"(relation {name}{n} ({words(['i64'] * len(integers), ['T'] * len(terms))}))")
            return f"({name}{n} {words(integers, terms)})"

        def rule(facts: Iterable[str], effects: Iterable[str], ruleset: str) -> None:
            run(f"(rule ({words(facts)}) ({words(effects)}) :ruleset {ruleset})")

        match, need = relation("match", self._key, eclasses), relation("need", self._key, [])
        answer = relation("answer", self._key + ids, [])
        ready, fired = relation("ready", ids, eclasses), relation("fired", ids, eclasses)
        run(f"(ruleset {self.fire_ruleset})")
        rule(self._facts, [match, need], f"ask_{phase}")
        rule([match, answer], [ready], f"join_{phase}")
        rule([need], [f"(delete {need})"], f"join_{phase}")
        rule([ready], [*actions, f"(union {root} {built})", fired], self.fire_ruleset)

    def _column(self) -> str:
        self._key.append(next(self._fresh))
        return self._key[-1]

    def _named(self, name: str) -> str:
        eclass = next(self._fresh)
        return eclass if written_name(name) == "_" else self._eclasses.setdefault(name, eclass)

    def _query(self, term: Term) -> str:
        """Adds the facts that match `term`, and gives the variable for its e-class."""
        if isinstance(term, Variable):
            eclass = self._named(term.name)
            self._facts.append(f"(= {self._column()} (type {eclass}))")
            return eclass
        operands = [self._query(each) for each in term.operands] if isinstance(term, Apply) else []
        eclass = self._named(term.value.head) if isinstance(term, Constant) else next(self._fresh)
        ops = self.rewrite.ops(term)
        op = str(OP_IDS[min(ops)])
        if len(ops) > 1:
            op = self._column()
            self._facts.append(f"({self._egraph.family(ops)} {op})")
        constructor = self._egraph.constructor(len(operands))
        self._facts.append(f"(= {eclass} ({constructor} {op} {self._column()} {words(operands)}))")
        # An op that equals its own operand does nothing, and rules would only spread it around.
        self._facts += (f"(!= {eclass} {operand})" for operand in dict.fromkeys(operands))
        return eclass

    def _build(self, term: Term, ids: Iterator[str], actions: list[str]) -> str:
        if isinstance(term, Variable):
            return self._eclasses[term.name]
        parts = term.operands if isinstance(term, Apply) else ()
        operands = [self._build(part, ids, actions) for part in parts]
        op, attrs, type = next(ids), next(ids), next(ids)
        eclass, constructor = next(self._fresh), self._egraph.constructor(len(operands))
        actions.append(f"(let {eclass} ({constructor} {op} {attrs} {words(operands)}))")
        actions.append(f"(set (type {eclass}) {type})")
        return eclass

    def _decode(self, key: Ints) -> Iterator[TensorType | Operation]:
        columns = iter(key)
        for term in self.rewrite.matched:
            if isinstance(term, Variable):
                yield as_tensor(self._egraph.types.values[next(columns)])
            else:
                ops = self.rewrite.ops(term)
                op = OP_NAMES[next(columns)] if len(ops) > 1 else min(ops)
                yield Operation(op, self._egraph.attrs.values[next(columns)])

    def answer(self, sizes: Mapping[str, int]) -> None:
        egraph, need = self._egraph, f"need{self._number}"
        if not sizes[need]:
            return
        keys = sorted(set(egraph.engine.integer_rows(need, sizes[need])) - self._answered)
        self._answered.update(keys)
        rows = []
        for key in keys:
            try:
                answer = apply(self.rule, self.rewrite, list(self._decode(key)))
            except Undefined:
                self.skipped += 1
                continue
            if answer is not None:
                row = list(key)
                for (op, attrs), type in answer:
                    egraph.ops.add(op)
                    row += OP_IDS[op], egraph.attrs.id(attrs), egraph.types.id(type)
                rows.append(row)
        if rows:
            egraph.engine.insert(f"answer{self._number}", rows)

    def pending(self, sizes: Mapping[str, int]) -> int:
        """Matches that have an answer and have not fired. No order of rules changes this."""
        return sizes[f"ready{self._number}"] - sizes[f"fired{self._number}"]
