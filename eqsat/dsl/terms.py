"""Reads an expression as a tensor term, checking its ops, arities and attribute names."""

from __future__ import annotations

from collections.abc import Mapping

from eqsat.dsl.functions import KINDS
from eqsat.dsl.rule import Apply, Constant, Number, Term, Variable
from eqsat.dsl.tree import Expr, Form
from eqsat.errors import Error, count, suggest
from eqsat.ir.definition import Trait
from eqsat.ir.ops import ELEMENTWISE, OPS, VIEWS, with_trait
from eqsat.ir.ops.contraction import COMBINERS

NAMEABLE = frozenset(OPS.keys() - with_trait(Trait.STRUCTURAL))
FAMILIES = {
    "elementwise": ELEMENTWISE,
    "unary_elementwise": frozenset(op for op in ELEMENTWISE if OPS[op].arity == 1),
    "binary_elementwise": frozenset(op for op in ELEMENTWISE if OPS[op].arity == 2),
    "view": VIEWS,
    "combiner": frozenset(COMBINERS),
}
_INFIX = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"}
_SPELLINGS = {str(OPS[op].mlir).partition(".")[2]: op for op in NAMEABLE} | {
    op: op for op in NAMEABLE
}


class ArityError(Error):
    """Wrong for this length of a `...`, but perhaps not for another."""


def family(members: tuple[Expr, ...]) -> frozenset[str]:
    ops: set[str] = set()
    for member in members:
        if member.head not in FAMILIES and member.head not in NAMEABLE:
            hint = suggest(member.head, _SPELLINGS | {name: name for name in FAMILIES})
            raise Error(f"unknown op or family '{member.head}'{hint}", member.location)
        ops |= FAMILIES.get(member.head, {member.head})
    return frozenset(ops)


class TermReader:
    """Narrows each family to the ops that take as many operands as the rule gives it."""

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
            case Form.ANNOTATED, kind if pattern:
                if kind not in KINDS:
                    raise Error(f"unknown kind '{kind}'; use {', '.join(KINDS)}", expr.location)
                return Variable(expr.parts[0].head, KINDS[kind])
            case Form.OPERATOR, "const":
                if pattern and expr.parts[0].form is not Form.NAME:
                    raise Error("in a pattern, 'const' takes a name", expr.location)
                return Constant(expr.parts[0])
            case Form.OPERATOR, "negate" if expr.parts[0].head == "inf":
                return Number("-inf")
            case Form.OPERATOR, symbol if _INFIX.get(symbol, symbol) in NAMEABLE:
                return self._apply(_INFIX.get(symbol, symbol), expr, pattern)
            case Form.CALL, name:
                return self._apply(name, expr, pattern)
        raise Error("expected a tensor: an op, a variable, a number or 'const'", expr.location)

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
        fitting = frozenset(op for op in self.families[head] if OPS[op].arity == len(expr.parts))
        if not fitting or not (pattern or fitting == self.families[head]):
            operands = count(len(expr.parts), "operand")
            which = "not every" if fitting else "no"
            raise ArityError(f"{which} op of '{head}' takes {operands}", expr.location)
        self.families[head] = fitting


def _arguments(name: str, call: Expr, pattern: bool) -> tuple[tuple[Expr, ...], dict[str, Expr]]:
    """Operands come first, and then attributes, by position or by name."""
    op = OPS[name]
    arity, names = op.arity or 0, [attribute.name for attribute in op.attributes]
    positional = [part for part in call.parts if part.form is not Form.KEYWORD]
    if not arity <= len(positional) <= arity + len(names):
        expected = count(arity, "operand") + (f" and then {', '.join(names)}" if names else "")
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
            raise Error(f"{name} needs its attribute '{attribute.name}'", call.location)
    return tuple(positional[:arity]), attributes
