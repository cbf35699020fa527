"""The facts that a user states about arguments, and the way they take into parts and bodies."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence

from eqsat.dsl.application import Application
from eqsat.dsl.bindings import NoMatch, Undefined
from eqsat.dsl.defaults import builtin_properties, is_builtin
from eqsat.dsl.direction import arities_up_to
from eqsat.dsl.properties import Fact, Property, property_named
from eqsat.dsl.resolve import definition_of
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.errors import Error
from eqsat.ir.graph import Node
from eqsat.ir.types import TensorType
from eqsat.optimizer.egraph.scheduler import Assumptions


def assumed_facts(
    stated: Iterable[tuple[int, str]], types: Sequence[TensorType], rules: Iterable[Rule]
) -> Assumptions:
    """From texts such as `range(0, 9)`, each with the position of its argument."""
    if not (stated := sorted(set(stated))):
        return ()
    own = sorted(_own_properties(rules), key=repr)
    known = {**builtin_properties(), **{property.name: property for property in own}}
    return tuple((at, _fact(text, known, at, types[at])) for at, text in stated)


def _own_properties(rules: Iterable[Rule]) -> Iterator[Property]:
    own = (rule for rule in rules if not is_builtin(rule))
    parts = (part for rule in own for each in rule.directions for part in each.lhs.walk())
    return (part.head for part in parts if part.form is Form.FACT and not part.head.is_builtin)


def _fact(text: str, known: dict[str, Property], position: int, type: TensorType) -> Fact:
    match = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*", text)
    try:
        arguments = tuple(ast.literal_eval(f"[{match[2] or ''}]")) if match else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        arguments = None
    if not match or arguments is None or not all(isinstance(x, int | float) for x in arguments):
        raise Error(f"expected a fact such as 'symmetric' or 'range(0, 9)', got {text!r:.60}")
    (property := property_named(match[1], known)).check_arity(len(arguments))
    rule = definition_of(property)
    try:
        (rewrite,) = rule.directions[0].rewrites(arities_up_to(1))
        Application(rule, rewrite, (arguments,)).match(iter([type]))
    except (NoMatch, Undefined):
        raise Error(f"argument {position} is a {type}, which cannot be {property.name}") from None
    return Fact(property, arguments)


def about(values: Sequence[int], given: Assumptions) -> Assumptions:
    """The assumptions for a region whose parameters are these values."""
    pairs = enumerate(values) if given else ()
    return tuple((at, fact) for at, value in pairs for subject, fact in given if subject == value)


def within(node: Node, given: Assumptions) -> Assumptions:
    """The assumptions for the bodies of `node`: those about what a loop or a branch captures."""
    if node.op in ("if", "case"):
        return about(node.operands[1:], given)
    if node.op != "while":
        return ()
    state = len(node.attrs.regions[1].results)
    return tuple(each for each in about(node.operands, given) if each[0] >= state)
