"""Reads an expression as a tensor term, checking its ops, arities and attribute names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from eqsat.dsl.rewrite import Apply, Claim, Constant, Number, Term, Variable
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.errors import Error, count, suggest
from eqsat.ir.ops import ELEMENTWISE, OPS, VIEWS, with_trait
from eqsat.ir.ops.contraction import COMBINERS, PRECISION
from eqsat.ir.ops.definition import Trait
from eqsat.ir.types import DType, Kind

NAMEABLE = frozenset(OPS.keys() - with_trait(Trait.STRUCTURAL))
FAMILIES = {
    "elementwise": ELEMENTWISE,
    "unary_elementwise": frozenset(op for op in ELEMENTWISE if OPS[op].arity == 1),
    "binary_elementwise": frozenset(op for op in ELEMENTWISE if OPS[op].arity == 2),
    "view": VIEWS,
    "combiner": frozenset(COMBINERS),
}
_KINDS: dict[str, Kind] = {
    name.lower(): kind for name, kind in Kind.__members__.items() if kind is not Kind.ANY
}
_KINDS["real"] = ~Kind.COMPLEX
ELEMENT_TYPES = {
    **{name: frozenset(t for t in DType if t.kind in kind) for name, kind in _KINDS.items()},
    **{dtype.name: frozenset([dtype]) for dtype in DType},
}
# Ops whose second operand is a scalar with the element type of the first.
WITH_SCALAR = frozenset(["reduce", "reduce_window", "pad"])
WITH_PRECISION = frozenset(name for name, op in OPS.items() if PRECISION in op.attributes)
INFIX = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"}
OPERATOR_OPS = frozenset([*INFIX.values(), "negate", "and", "or", "not"])
_SPELLINGS = {str(OPS[op].mlir).partition(".")[2]: op for op in NAMEABLE if OPS[op].mlir} | {
    op: op for op in NAMEABLE
}


class ArityError(Error):
    """A wrong number of operands at this length of a `...`. Another length may fit."""


def takes(op: str, operands: int) -> bool:
    return (
        operands >= OPS[op].least_operands if OPS[op].arity is None else operands == OPS[op].arity
    )


def family(members: tuple[Expr, ...]) -> frozenset[str]:
    ops: set[str] = set()
    for member in members:
        if member.head not in FAMILIES and member.head not in NAMEABLE:
            hint = suggest(member.head, _SPELLINGS | {name: name for name in FAMILIES})
            raise Error(f"unknown op or family '{member.head}'{hint}", member.location)
        if member.head not in FAMILIES and OPS[member.head].results > 1:
            message = f"{member.head} has several results, so it cannot be in a family"
            raise Error(message, member.location)
        ops |= FAMILIES.get(member.head, {member.head})
    return frozenset(ops)


class TermReader:
    """Reads terms, and narrows each op family to the ops of the arity that it is used with."""

    def __init__(self, families: Mapping[str, frozenset[str]]) -> None:
        self.families = dict(families)

    def read(self, expr: Expr, *, pattern: bool) -> Term:
        match expr.form, expr.head:
            case Form.NAME, "inf":
                return Number("inf")
            case Form.NAME, name:
                return Variable(name)
            case Form.VALUE, int() | float():
                return Number(repr(expr.head))
            case Form.ANNOTATED, kinds:
                if not pattern:
                    raise Error("only a pattern can ask for a type", expr.location)
                return _annotated(self.read(expr.parts[0], pattern=True), kinds, *expr.parts[1:])
            case Form.FACT, property:
                if not pattern:
                    raise Error("only a pattern can ask for a fact", expr.location)
                term = self.read(expr.parts[0], pattern=True)
                return replace(term, claims=(*term.claims, Claim(property, expr.parts[1])))
            case Form.ALIAS, name:
                term = self.read(expr.parts[0], pattern=pattern)
                if not isinstance(term, Apply) or term.name:
                    raise Error("'as' gives one name to an op", expr.location)
                return replace(term, name=name)
            case Form.SPREAD, _:
                raise Error("'...' must repeat the names of a '...' on the left", expr.location)
            case Form.OPERATOR, "const":
                if pattern and expr.parts[0].form is not Form.NAME:
                    raise Error("in a pattern, 'const' takes a name", expr.location)
                return Constant(expr.parts[0])
            case Form.OPERATOR, "negate" if expr.parts[0].head == "inf":
                return Number("-inf")
            case Form.OPERATOR, symbol if INFIX.get(symbol, symbol) in NAMEABLE:
                return self._apply(INFIX.get(symbol, symbol), expr, pattern)
            case Form.OPERATOR, "[]" if self._results(expr.parts[0]) > 1:
                return self._picked(*expr.parts, pattern=pattern)
            case Form.CALL, name if (results := self._results(expr)) > 1:
                message = f"{name} has {results} results; pick one, as in {name}(...)[0]"
                raise Error(message, expr.location)
            case Form.CALL, name:
                return self._apply(name, expr, pattern)
        raise Error("expected a tensor: an op, a variable, a number or 'const'", expr.location)

    def _results(self, expr: Expr) -> int:
        is_op = expr.form is Form.CALL and expr.head in NAMEABLE and expr.head not in self.families
        return OPS[expr.head].results if is_op else 1

    def _picked(self, call: Expr, index: Expr, *, pattern: bool) -> Apply:
        """`lu(a)[2]`, as the projection that the IR has for it."""
        results = self._results(call)
        if index.form is not Form.VALUE or type(index.head) is not int or index.head >= results:
            message = f"the results of {call.head} have the numbers 0 to {results - 1}"
            raise Error(message, index.location)
        return Apply("project", (self._apply(call.head, call, pattern),), (("index", index),))

    def _apply(self, head: str, expr: Expr, pattern: bool) -> Apply:
        attributes: dict[str, Expr] = {}
        if head in self.families:
            operands = expr.parts
            self._narrow(head, expr, pattern)
        elif head in NAMEABLE:
            operands, attributes = _arguments(head, expr, pattern)
        else:
            raise Error(f"unknown op '{head}'{suggest(head, _SPELLINGS)}", expr.location)
        terms = tuple(self.read(operand, pattern=pattern) for operand in operands)
        return Apply(head, terms, tuple(attributes.items()))

    def _narrow(self, head: str, expr: Expr, pattern: bool) -> None:
        fitting = frozenset(op for op in self.families[head] if takes(op, len(expr.parts)))
        if not fitting or not (pattern or fitting == self.families[head]):
            operands = count(len(expr.parts), "operand")
            which = "not every" if fitting else "no"
            raise ArityError(f"{which} op of '{head}' takes {operands}", expr.location)
        self.families[head] = fitting


def _annotated(term: Term, kinds: tuple[Expr, ...], shape: Expr | None = None) -> Term:
    for kind in kinds:
        if kind.head not in ELEMENT_TYPES:
            hint = suggest(kind.head, list(ELEMENT_TYPES)) or f"; use {', '.join(_KINDS)} or f32"
            raise Error(f"unknown kind of element '{kind.head}'{hint}", kind.location)
    dtypes = frozenset(dtype for kind in kinds for dtype in ELEMENT_TYPES[kind.head])
    return replace(term, dtypes=dtypes or term.dtypes, shape=shape or term.shape)


def _arguments(name: str, call: Expr, pattern: bool) -> tuple[tuple[Expr, ...], dict[str, Expr]]:
    """Operands come first, and then attributes, by position or by name."""
    op = OPS[name]
    names = [attribute.name for attribute in op.attributes]
    positional = [part for part in call.parts if part.form is not Form.KEYWORD]
    arity = max(op.least_operands, len(positional)) if op.arity is None else op.arity
    if not arity <= len(positional) <= arity + len(names):
        expected = count(arity, "operand") + " or more" * (op.arity is None)
        expected += f" and then {', '.join(names)}" if names else ""
        got = count(len(positional), "argument")
        raise ArityError(f"{name} takes {expected}, got {got}", call.location)
    attributes = dict(zip(names, positional[arity:], strict=False))
    for part in call.parts:
        if part.form is Form.KEYWORD:
            if part.head not in names:
                hint = suggest(part.head, names)
                raise Error(f"{name} has no attribute '{part.head}'{hint}", part.location)
            if part.head in attributes:
                raise Error(f"attribute '{part.head}' is given twice", part.location)
            attributes[part.head] = part.parts[0]
    for attribute in op.attributes:
        if not (pattern or attribute.optional or attribute.name in attributes):
            how = f", by name: {attribute.name}=..." if op.arity is None else ""
            raise Error(f"{name} needs its attribute '{attribute.name}'{how}", call.location)
    return tuple(positional[:arity]), attributes
