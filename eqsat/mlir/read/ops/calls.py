"""Ops that stand for a function of the module, which is inlined."""

from __future__ import annotations

from collections.abc import Sequence

from lark import Token

from eqsat.errors import Error
from eqsat.ir.building.batching import inline_batched
from eqsat.ir.graph import Region
from eqsat.ir.signature.nests import leaves, spell
from eqsat.ir.types import Ints, TupleType
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.read.ops import decomposed, elementwise, lapack, numerical
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import Operation, TokenError
from eqsat.mlir.syntax.types import Leaf, fits

_CALLEES = {"func.call": "callee", "enzyme.batch": "fn", "stablehlo.composite": "decomposition"}
_WRAPPED: dict[str, Reader] = {
    name: reader
    for family in (decomposed, elementwise, numerical)
    for name, reader in family.READERS.items()
    if name.startswith("chlo.")
}


def callee_of(operation: Operation) -> Token | None:
    if (key := _CALLEES.get(operation.name)) is None:
        return None
    callee = operation.attributes.get(key, next(iter(operation.positional), None))
    if not isinstance(callee, Token):
        raise TokenError(operation.token, f"{operation.name}: needs an @name to call")
    return callee


def callee_body(site: OpContext, name: str, operands: list[int], batch: Ints = ()) -> Region:
    """The function as it is for these operands, without their leading `batch` axes."""
    functions = site.block.functions
    if name not in functions.calls or not functions.has_body(name):
        raise NotModelled
    given = tuple(map(site.builder.type, operands))
    types = [t.with_shape(t.shape[len(batch) :]) for t in given] if batch else given
    written: list[Leaf] = leaves(functions.signature(name)[0])
    batched = all(type.shape[: len(batch)] == batch for type in given)
    if not batched or not fits(tuple(written), tuple(types)):
        wanted = f"({', '.join(map(spell, written))})" + f" in batches of {list(batch)}" * bool(
            batch
        )
        raise Error(f"{read.symbol(name)} needs arguments {wanted}, got {TupleType(given)}")
    if name not in functions.dynamic or batch:
        return functions.body(name, types, {})
    sizes = enumerate(map(site.block.constants.size_in, operands))
    return functions.body(name, types, {index: size for index, size in sizes if size})


def _call(site: OpContext, key: str = "callee") -> Ints:
    name = read.unquote(site.take(key, positional=key not in site.attributes))
    return site.builder.inline(callee_body(site, name, site.operands), site.operands)


def _batch(site: OpContext) -> Ints:
    name, batch = read.unquote(site.take("fn", positional=True)), site.integers("batch_shape")
    body = callee_body(site, name, site.operands, batch)
    if not batch:
        return site.builder.inline(body, site.operands)
    if body.has_effects:
        raise NotModelled
    return inline_batched(site.builder, body, site.operands, batch)


def _composite(site: OpContext) -> int | Sequence[int]:
    name = read.unquote(site.take("name", positional=True))
    site.take("version", default=None)
    site.take_regions()  # like the attributes, they only describe what the decomposition does
    attributes = site.take("composite_attributes", default={})
    # A portable artifact has no CHLO, and wraps its expansion like this.
    if name in _WRAPPED and isinstance(attributes, dict) and site.has_plain_types:
        site.take("decomposition")
        site.attributes |= attributes
        return _WRAPPED[name](site)
    if name in lapack.COMPOSITES and isinstance(attributes, dict) and site.has_plain_types:
        site.take("decomposition")
        return lapack.composite(site, name, attributes)
    return _call(site, "decomposition")


READERS: dict[str, Reader] = {
    "func.call": _call,
    "enzyme.batch": _batch,
    "stablehlo.composite": _composite,
}
