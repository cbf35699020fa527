"""Name resolution: checks that a rewrite's names are bound, and its calls have the right arity."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import cache

from eqsat.dsl.functions import FUNCTIONS, NAMED_VALUES, OPERATORS
from eqsat.dsl.rewrite import Apply, Constant, Number, Rewrite, Term, Variable, bound_name, subterms
from eqsat.dsl.spreads import written_name
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.dsl.terms import WITH_SCALAR, TermReader
from eqsat.errors import Error, count, suggest
from eqsat.ir.ops import ELEMENTWISE

RESERVED = frozenset([*NAMED_VALUES, "result"])


def attribute_leaves(pattern: Expr) -> Iterator[Expr]:
    if pattern.form in (Form.LIST, Form.SPREAD):
        rests = [part for part in pattern.parts if part.form is Form.SPREAD]
        if len(rests) > 1:
            raise Error("a list in a pattern may have only one '...'", rests[1].location)
        for part in pattern.parts:
            yield from attribute_leaves(part)
    else:
        yield pattern


def binds(rewrite: Rewrite, leaf: Expr) -> bool:
    """Whether this part of an attribute's pattern takes a value, rather than tests one."""
    return leaf.form is Form.NAME and leaf.head not in RESERVED and leaf.head not in rewrite.lets


def check_scopes(rewrite: Rewrite, lhs: Expr, rhs: Expr) -> None:
    checker = _NameChecker(rewrite, lhs)
    tests = checker.bind_pattern()
    for clause in rewrite.clauses:
        checker.check(clause.value)
        if clause.name:
            checker.define(clause.name.head, "a value", clause.name)
    for test in tests:
        checker.check(test)
    if rewrite.conclusion:
        checker.check(rewrite.conclusion.arguments)
    for term in rewrite.rhs:
        checker.check_term(term, rhs, operand_roles=("a tensor", "a constant"))


class _NameChecker:
    def __init__(self, rewrite: Rewrite, lhs: Expr) -> None:
        self.rewrite = rewrite
        self.lhs = lhs
        self.roles = dict.fromkeys(RESERVED, "built in")

    def bind_pattern(self) -> list[Expr]:
        tests = []
        for term in self.rewrite.matched:
            patterns = [term.shape] if term.shape else []
            patterns += (claim.arguments for claim in term.claims)
            if name := bound_name(term):
                self._bind(name, "a constant" if isinstance(term, Constant) else "a tensor")
            if isinstance(term, Apply):
                patterns += (pattern for _, pattern in term.attributes)
                if term.head in self.rewrite.families:
                    self._bind(term.head, "a value")
            for leaf in (leaf for pattern in patterns for leaf in attribute_leaves(pattern)):
                if binds(self.rewrite, leaf):
                    self._bind(leaf.head, "a value")
                else:
                    tests.append(leaf)
        return tests

    def define(self, name: str, role: str, within: Expr) -> None:
        if name in self.roles:
            raise Error(f"'{written_name(name)}' is already bound", _find(within, name).location)
        self.roles[name] = role

    def _bind(self, name: str, role: str) -> None:
        if written_name(name) != "_" and self.roles.setdefault(name, role) != role:
            message = f"'{written_name(name)}' is {self.roles[name]} and cannot also be {role}"
            raise Error(message, _find(self.lhs, name).location)

    def _require(self, name: str, within: Expr) -> str:
        if name not in self.roles:
            hint = suggest(written_name(name), {written_name(known) for known in self.roles})
            message = f"'{written_name(name)}' is not bound by the pattern or a 'let'{hint}"
            raise Error(message, _find(within, name).location)
        return self.roles[name]

    def check_term(self, root: Term, expr: Expr, operand_roles: tuple[str, ...]) -> None:
        for term in subterms(root):
            if isinstance(term, Variable):
                if (role := self._require(term.name, expr)) not in operand_roles:
                    message = f"'{written_name(term.name)}' is {role}, not {operand_roles[0]}"
                    raise Error(message, _find(expr, term.name).location)
            elif isinstance(term, Constant):
                self.check(term.value)
            elif isinstance(term, Apply):
                if term.head in self.rewrite.families:
                    self._require(term.head, expr)
                self._check_numbers(term, expr)
                for _, value in term.attributes:
                    self.check(value)
                if term.name:
                    self.define(term.name, "a tensor", expr)

    def _check_numbers(self, term: Apply, expr: Expr) -> None:
        numbers = [isinstance(operand, Number) for operand in term.operands]
        ops = self.rewrite.ops(term)
        if "select" in ops:
            untyped = numbers[0] or all(numbers[1:])
        elif ops <= ELEMENTWISE:
            untyped = all(numbers)
        else:
            untyped = any(numbers) and not (term.head in WITH_SCALAR and numbers == [False, True])
        if untyped:
            message = f"nothing gives a type to the number in {term.head}; use const splat(n, like)"
            raise Error(message, _find(expr, term.head).location)

    def check(self, expr: Expr) -> None:
        if expr.form is Form.CALL and expr.head == "eval":
            if len(expr.parts) != 1:
                raise Error("eval takes one term", expr.location)
            term = TermReader(self.rewrite.families).read(expr.parts[0], pattern=False)
            if any(isinstance(each, Apply) and each.head == "project" for each in subterms(term)):
                raise Error("eval cannot compute an op with several results", expr.location)
            self.check_term(term, expr, operand_roles=("a constant", "a value"))
            return
        if expr.form is Form.NAME:
            self._require(expr.head, expr)
        elif expr.form is Form.CALL:
            _check_call(expr)
        elif expr.form in (Form.KEYWORD, Form.ANNOTATED, Form.ALIAS, Form.FACT) or (
            expr.form is Form.OPERATOR and expr.head not in (*OPERATORS, "and", "or")
        ):
            raise Error("this belongs in a tensor term, not in an expression", expr.location)
        for part in expr.parts:
            self.check(part)


def _check_call(call: Expr) -> None:
    if call.head not in FUNCTIONS:
        hint = suggest(call.head, [*FUNCTIONS, "eval", "position"])
        raise Error(f"unknown function '{call.head}'{hint}", call.location)
    is_spliced = any(part.form is Form.SPREAD for part in call.parts)
    if not (is_spliced or _accepts(call.head, len(call.parts))):
        raise Error(f"{call.head} cannot take {count(len(call.parts), 'argument')}", call.location)


@cache
def _accepts(function: str, arguments: int) -> bool:
    try:
        inspect.signature(FUNCTIONS[function]).bind(*range(arguments))
    except TypeError:
        return False
    return True


def _find(within: Expr, head: str) -> Expr:
    return next((expr for expr in within.walk() if expr.head == head), within)
