"""Parses rule files into the tree of `tree.py`."""

from __future__ import annotations

from contextvars import ContextVar
from functools import cache, reduce
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, v_args

from eqsat.dsl.syntax.mirror import mirror_image
from eqsat.dsl.syntax.tree import Clause, Declaration, Definition, Expr, Form, Include, Statement
from eqsat.errors import Error, Source
from eqsat.parsing import locate, run_parser

_TERMINAL_NAMES = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a string",
    "ARROW": "'=>' or '<=>'",
    "COMPARISON": "a comparison",
    "PRODUCT": "'*' or '/'",
}
_HABITS = {
    "**": "a power is written power(x, y)",
    "->": "a rule's arrow is '=>'",
    "@": "a matrix product is written dot(x, y, ([], []), ([1], [0]))",
}

_source = ContextVar[Source]("source")  # the file that is being parsed


def parse_statements(source: Source, excerpt: str | None = None) -> list[Statement]:
    """`excerpt` is the source's text with some statements blanked, to parse in its place."""
    token = _source.set(source)
    try:
        written = run_parser(
            _parser(), source if excerpt is None else Source(source.name, excerpt), _TERMINAL_NAMES
        )
    except Error as error:
        raise _with_advice(error) from None
    finally:
        _source.reset(token)
    statements: list[Statement] = []
    for each in written:
        statements.append(each)
        if isinstance(each, Definition) and each.mirror:
            statements.append(mirror_image(each, each.mirror))
    return statements


def _with_advice(error: Error) -> Error:
    """The error, with a hint if it is at an operator of another language, such as `**`."""
    if place := error.location:
        read = place.source.text.split("\n")[place.line - 1][: place.column]
        for habit, advice in _HABITS.items():
            if read.endswith(habit):
                return Error(f"{error.message}; {advice}", place)
    return error


@cache
def _parser() -> Lark:
    grammar = (files(__package__) / "grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_TreeBuilder())


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    """One method for each rule of the grammar, which the parser calls as it reduces."""

    def _expr(self, form: Form, head: Any, token: Token, *parts: Expr) -> Expr:
        return Expr(form, head, parts, locate(_source.get(), token))

    def start(self, *statements: Statement) -> list[Statement]:
        return list(statements)

    def include(self, path: Token) -> Include:
        return Include(path[1:-1], locate(_source.get(), path))

    def rule(
        self,
        name: Token,
        mirror: Expr | None,
        families: Any,
        requirement: Token | None,
        supersedes: Token | None,
        lhs: Expr,
        arrow: Token,
        rhs: Expr,
        *clauses: Clause,
    ) -> Definition:
        required, hiding = (self.name(word) if word else None for word in (requirement, supersedes))
        body = lhs, rhs, arrow == "<=>", clauses
        return Definition(self.name(name), families or (), required, hiding, *body, mirror)

    def fact(
        self,
        name: Token,
        mirror: Expr | None,
        families: Any,
        requirement: Token | None,
        term: Expr,
        *clauses: Clause,
    ) -> Definition:
        required = self.name(requirement) if requirement else None
        nothing = Expr(Form.LIST, None, (), term.location)
        body = self.side(term), nothing, False, clauses
        return Definition(self.name(name), families or (), required, None, *body, mirror)

    def builtin(self, name: Token, requirement: Token | None) -> Definition:
        required = self.name(requirement) if requirement else None
        nothing = self._expr(Form.LIST, None, name)
        return Definition(self.name(name), (), required, None, nothing, nothing, False, ())

    def property(
        self, name: Token, parameters: Any, subject: Expr, meaning: Expr | None
    ) -> Declaration:
        return Declaration(self.name(name), parameters or (), subject, meaning)

    def parameters(self, _: Token, *parameters: Any) -> Any:
        return parameters

    def parameter(self, first: Token, second: Token | None) -> tuple[Expr | None, Expr]:
        return (self.name(first), self.name(second)) if second else (None, self.name(first))

    def with_fact(self, term: Expr, name: Token, arguments: Expr | None) -> Expr:
        arguments = arguments or self._expr(Form.LIST, None, name)
        return self._expr(Form.FACT, str(name), name, term, arguments)

    def advice(self, value: Expr) -> Clause:
        return Clause(None, value, is_advice=True)

    def families(self, *families: Any) -> Any:
        return families

    def family(self, variable: Token, members: tuple[Expr, ...]) -> tuple[Expr, tuple[Expr, ...]]:
        return self.name(variable), members

    def alternatives(self, *names: Token) -> tuple[Expr, ...]:
        return tuple(map(self.name, names))

    def side(self, *terms: Expr) -> Expr:
        return Expr(Form.LIST, None, terms, terms[0].location)

    def let(self, name: Token, value: Expr) -> Clause:
        return Clause(self.name(name), value)

    def guard(self, value: Expr) -> Clause:
        return Clause(None, value)

    def infix(self, left: Expr, operator: Token, right: Expr) -> Expr:
        return self._expr(Form.OPERATOR, str(operator), operator, left, right)

    def prefix(self, operator: Token, operand: Expr) -> Expr:
        if operator == "-" and operand.form is Form.VALUE and not isinstance(operand.head, str):
            return self._expr(Form.VALUE, -operand.head, operator)
        return self._expr(
            Form.OPERATOR, "negate" if operator == "-" else str(operator), operator, operand
        )

    def chain(self, *items: Any) -> Expr:
        links = [self.infix(*items[i : i + 3]) for i in range(0, len(items) - 1, 2)]
        return reduce(lambda a, b: Expr(Form.OPERATOR, "and", (a, b), b.location), links)

    def index(self, values: Expr, bracket: Token, position: Expr) -> Expr:
        return self._expr(Form.OPERATOR, "[]", bracket, values, position)

    def section(self, values: Expr, bracket: Token, *bounds: Expr | None) -> Expr:
        open_end = self._expr(Form.VALUE, None, bracket)
        return self._expr(Form.OPERATOR, "[:]", bracket, values, *(b or open_end for b in bounds))

    def number(self, token: Token) -> Expr:
        return self._expr(Form.VALUE, int(token) if token.isdigit() else float(token), token)

    def string(self, token: Token) -> Expr:
        return self._expr(Form.VALUE, token[1:-1], token)

    def name(self, token: Token) -> Expr:
        return self._expr(Form.NAME, str(token), token)

    def call(self, name: Token, *arguments: Expr) -> Expr:
        return self._expr(Form.CALL, str(name), name, *arguments)

    def sequence(self, opening: Token, *items: Expr) -> Expr:
        return self._expr(Form.LIST, None, opening, *items)

    def parenthesized(self, _: Token, inner: Expr) -> Expr:
        return inner

    def keyword(self, name: Token, value: Expr) -> Expr:
        return self._expr(Form.KEYWORD, str(name), name, value)

    def alias(self, term: Expr, name: Token) -> Expr:
        return self._expr(Form.ALIAS, str(name), name, term)

    def annotated(self, term: Expr, colon: Token, kinds: Any, shape: Expr | None) -> Expr:
        return self._expr(Form.ANNOTATED, kinds, colon, term, *([shape] if shape else []))

    def shaped(self, term: Expr, colon: Token, shape: Expr) -> Expr:
        return self.annotated(term, colon, (), shape)

    def spread(self, item: Expr, dots: Token) -> Expr:
        return self._expr(Form.SPREAD, None, dots, item)
