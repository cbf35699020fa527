"""Spells the ops of linear algebra, most of which StableHLO lacks, as ops that it has.

A module that called LAPACK when it was read does so again. In any other, an op is a composite named
`eqsat.<op>`, which every consumer of StableHLO can run by its decomposition into plain ops.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from eqsat.ir.builder import Builder
from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.matrices.expansions import expanded, result_types
from eqsat.ir.building.matrices.loops import LOOPS
from eqsat.ir.building.matrices.unused_vectors import without_unused_vectors
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.function import Function
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import LINEAR_ALGEBRA, OPS
from eqsat.ir.ops.opaque import Foreign
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.mlir.print.forms import commas
from eqsat.mlir.syntax.lapack import OPERATIONS, layout_of, target_of

# Takes an op's name, operands and attributes. None keeps the op.
_Spelling = Callable[..., Sequence[Tensor] | None]


def printable(functions: Sequence[Function]) -> Iterator[Function]:
    """The functions of one module with only ops that have text, and then their decompositions."""
    scope, decompositions = functions[0].scope, dict[str, Region]()

    def composite(op: str, *operands: Tensor, **attrs: Any) -> list[Tensor] | None:
        if OPS[op].mlir:
            return None
        body = region_of(lambda *xs: _decomposed(op, xs, attrs), [x.type for x in operands])
        name = f"eqsat_{op}_{body.digest[:8]}"
        if name not in decompositions:
            decompositions[name] = _respelled(body, composite)
        values = commas(f"{key} = {_attribute(value)}" for key, value in attrs.items())
        items = f"composite_attributes = {{{values}}}, " * bool(attrs) + f"decomposition = @{name}"
        head = f'stablehlo.composite "eqsat.{op}" '
        return _foreign(head, operands, f" {{{items}}}", body.result_types)

    for function in functions:
        body = function.body
        while scope.calls_lapack and (simpler := _respelled(body, expanded)) is not body:
            body = simpler
        body = _respelled(body, _lapack if scope.calls_lapack else composite)
        yield function if body is function.body else replace(function, body=body)
    # An op that passes through may have kept a decomposition of an earlier printing.
    defined = {function.name for function in functions}
    for name, body in decompositions.items():
        if name not in defined and not any(f"@{name}(" in text for text in scope.declarations):
            yield Function(name, body, is_private=True, scope=scope)


def _has_matrix_ops(region: Region) -> bool:
    own = any(node.op in LINEAR_ALGEBRA for node in region.nodes)
    return own or any(map(_has_matrix_ops, region.inner_regions()))


def _respelled(region: Region, spell: _Spelling) -> Region:
    """The same object if `spell` keeps every op."""
    if not _has_matrix_ops(region):
        return region
    source, builder = without_unused_vectors(region), Builder(region.parameters)
    has_changed = False

    def copy(_: int, node: Node, operands: Ints) -> int | list[int]:
        nonlocal has_changed
        tensors = (Tensor(builder, x) for x in operands)
        made = spell(node.op, *tensors, **node.attrs) if node.op in LINEAR_ALGEBRA else None
        if made is not None:
            has_changed = True
            return made[0].value if isinstance(node.type, TensorType) else [x.value for x in made]
        inner = [_respelled(each, spell) for each in node.attrs.regions]
        has_changed |= any(
            new is not old for new, old in zip(inner, node.attrs.regions, strict=True)
        )
        return builder.copy(node.with_regions(inner), operands)

    results = map_nodes(source, range(len(region.parameters)), copy)
    return without_redundancy(builder.finish(results)) if has_changed else region


def _decomposed(op: str, operands: Sequence[Tensor], attrs: Mapping[str, Any]) -> Sequence[Tensor]:
    return expanded(op, *operands, **attrs) or LOOPS[op](*operands, **attrs)


def _attribute(value: bool | str) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _foreign(
    head: str, operands: Sequence[Tensor], tail: str, results: Sequence[TensorType]
) -> list[Tensor]:
    uses = [piece for number in range(len(operands)) for piece in (", ", number)][1:]
    returned = str(results[0]) if len(results) == 1 else f"({commas(results)})"
    signature = f" : ({commas(x.type for x in operands)}) -> {returned}"
    foreign = Foreign(head, (head, *uses, tail + signature), tuple(results))
    return operands[0].results("opaque", *operands[1:], foreign=foreign)


def _layouts(types: Sequence[TensorType], matrix_rank: int) -> str:
    def spelled(rank: int) -> str:
        axes = list(layout_of(rank, matrix_rank))
        return f"dense<{axes or ''}> : tensor<{rank}xindex>"

    return f"[{commas(spelled(type.rank) for type in types)}]"


def _sharding_rule(operands: Sequence[TensorType], results: Sequence[TensorType]) -> str:
    """Tells Shardy that the batch axes alone may be split among devices."""
    sizes = list(operands[0].shape[:-2])
    batch_rank = len(sizes)

    def name(factor: int) -> str:
        return chr(ord("i") + factor) if factor < 18 else f"z_{factor - 17}"

    def factors(type: TensorType) -> str:
        own = range(len(sizes), len(sizes) + type.rank - batch_rank)
        sizes.extend(type.shape[batch_rank:])
        return f"[{commas(map(name, [*range(batch_rank), *own]))}]"

    mapping = f"({commas(map(factors, operands))})->({commas(map(factors, results))})"
    extents = commas(f"{name(factor)}={size}" for factor, size in enumerate(sizes))
    return f"#sdy.op_sharding_rule<{mapping} {{{extents}}}, custom>"


def _call(
    routine: str, operands: Sequence[Tensor], results: Sequence[TensorType], **letters: str
) -> list[Tensor]:
    a, types = operands[0], [x.type for x in operands]
    rank, overwritten = len(a.shape), int(routine == "trsm")
    config = commas(f"{key} = {ord(letter)} : ui8" for key, letter in sorted(letters.items()))
    alias = (
        f"#stablehlo.output_operand_alias<output_tuple_indices = {[0] * (len(results) > 1)}, "
        f"operand_index = {overwritten}, operand_tuple_indices = []>"
    )
    items = {
        "backend_config": '""',
        "mhlo.backend_config": f"{{{config}}}",
        "mhlo.frontend_attributes": f'{{num_batch_dims = "{rank - 2}"}}',
        "operand_layouts": _layouts(types, rank),
        "output_operand_aliases": f"[{alias}]",
        "result_layouts": _layouts(results, rank),
    }
    if rank > 2:
        items["sdy.sharding_rule"] = _sharding_rule(types, results)
    tail = f") {{{commas(f'{key} = {value}' for key, value in items.items())}}}"
    return _foreign(
        f"stablehlo.custom_call @{target_of(routine, a.dtype)}(", operands, tail, results
    )


def _nan_unless_zero(status: Tensor, results: Sequence[Tensor]) -> list[Tensor]:
    succeeded, batch = status.equals(0), range(len(status.shape))
    return [succeeded.broadcast(x.shape, batch).select(x, math.nan) for x in results]


def _lapack(op: str, *operands: Tensor, **attrs: Any) -> list[Tensor]:
    a, types = operands[0], result_types(op, operands, **attrs)
    status_type, uplo = TensorType(a.shape[:-2], DType.i32), "L" if attrs.get("lower") else "U"
    match op:
        case "cholesky":
            factor, status = _call("potrf", [a], [a.type, status_type], uplo=uplo)
            return _nan_unless_zero(status, [la.triangle(factor, attrs["lower"])])
        case "triangular_solve":
            side, diag = "L" if attrs["left"] else "R", "U" if attrs["unit_diagonal"] else "N"
            trans_x = OPERATIONS[attrs["transpose"]]
            return _call("trsm", operands, types, side=side, uplo=uplo, trans_x=trans_x, diag=diag)
        case "lu":
            factors, pivots, _ = _call("getrf", [a], [*types[:2], status_type])
            return [factors, pivots - 1, la.pivots_to_permutation(pivots - 1, a.shape[-2])]
        case "householder" | "householder_product":
            return _call("geqrf" if op == "householder" else "orgqr", operands, types)
        case "eigh" | "eigvalsh":
            outputs, mode = [a.type, types[0], status_type], "V" if op == "eigh" else "N"
            vectors, values, status = _call("syevd", [a], outputs, mode=mode, uplo=uplo)
            return _nan_unless_zero(status, [values, vectors][: len(types)])
    u_type, values_type, vh_type = result_types("svd", [a], full=attrs.get("full", False))
    outputs = [a.type, values_type, u_type, vh_type, status_type]
    mode = "N" if op == "svdvals" else "A" if attrs["full"] else "S"
    _, values, u, vh, status = _call("gesdd", [a], outputs, mode=mode)
    return _nan_unless_zero(status, [values] if op == "svdvals" else [u, values, vh])
