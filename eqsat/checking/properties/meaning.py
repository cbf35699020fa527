"""A property's declaration, applied to one type: whether that can have it, and its `means`."""

from __future__ import annotations

from functools import cache, lru_cache

from eqsat.checking.sides import sides_of
from eqsat.dsl.application import Answer, Application
from eqsat.dsl.bindings import NoMatch, Undefined
from eqsat.dsl.properties import Fact, Property
from eqsat.dsl.resolve import definition_of
from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Declaration
from eqsat.errors import Error
from eqsat.ir.graph import Region
from eqsat.ir.types import DType, TensorType


class _Meaning(Application):
    def built(self, type: TensorType) -> Answer:
        """Unlike a rule's right side, a meaning has another type than its subject."""
        self.match(iter([type]))
        self._build(self.rewrite.rhs[0], type)
        return self._answer


# Properties of one name compare equal, so the caches take the declaration too.
@cache
def _definition(property: Property, _: Declaration) -> tuple[Rule, Rewrite]:
    rule = definition_of(property)
    return rule, rule.directions[0].rewrites({})[0]


@lru_cache(maxsize=1 << 10)
def _admits(property: Property, declaration: Declaration, type: TensorType) -> bool:
    try:
        Application(*_definition(property, declaration)).match(iter([type]))
    except NoMatch:
        return False
    except Undefined:
        pass  # its shape names a parameter
    return True


def admits(property: Property, type: TensorType) -> bool:
    """Whether `type` is among those of the property's subject."""
    return _admits(property, property.declaration, type)


def meaning(fact: Fact, type: TensorType) -> Region:
    """The `means`, as a region of one parameter. Raises `Error` if it has no value."""
    return _meaning(fact, fact.property.declaration, type)


@lru_cache(maxsize=1 << 10)
def _meaning(fact: Fact, declaration: Declaration, type: TensorType) -> Region:
    rule, rewrite = _definition(fact.property, declaration)
    try:
        answer = _Meaning(rule, rewrite, (fact.arguments,)).built(type)
    except (NoMatch, Undefined, Error) as error:
        why = error.message if isinstance(error, Error) else str(error)
        raise Error(f"{fact} has no meaning for a {type}" + (why and f": {why}")) from None
    region = sides_of(rewrite, (type,), answer).rhs
    if (result := region.result_types[0]).dtype is not DType.i1:
        raise Error(f"the 'means' of {fact} must give booleans, not a {result}")
    return region
