"""Reads an op that eqsat does not model as an opaque node."""

from __future__ import annotations

from collections.abc import Sequence

from lark import Token

from eqsat.errors import Error
from eqsat.ir.axes import check_axes
from eqsat.ir.ops.opaque import Foreign
from eqsat.ir.signature.nests import Nest, has_tuples, leaves, nested_like, spell
from eqsat.ir.types import Ints, OpaqueType, TensorType
from eqsat.mlir.read.interfaces import EnclosingBlock
from eqsat.mlir.read.verbatim import cut
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.dense import write_dense, write_element
from eqsat.mlir.syntax.tree import Operation, position
from eqsat.mlir.syntax.types import DYNAMIC, Leaf, Loose, carried, fits

_SHAPE_OPERANDS = "indices_of_shape_operands"
_SHAPE_PRESERVING = (
    "stablehlo.all_reduce",
    "stablehlo.collective_broadcast",
    "stablehlo.collective_permute",
    "stablehlo.collective_reduce",
    "stablehlo.custom_call @Sharding",
)


def pass_through(
    block: EnclosingBlock,
    operation: Operation,
    operand_types: list[Token],
    result_types: list[Token],
    reason: str,
) -> Sequence[Nest[int]]:
    uses = list(operation.uses())
    values = [block.resolve(use) for use in uses]
    bound: dict[int, tuple[Token, Nest[TensorType]]] = {}  # the types that have `?` sizes
    for index, token in enumerate(operand_types[: len(operation.operands)]):
        if isinstance(written := block.unit.type(token), Loose) and written.static:
            values[index] = _as_written(block, values[index], written, uses[index])
        elif written != (actual := block.type_of(values[index])):
            bound[position(token)] = token, actual
    # JAX hands a custom call the shape of each of its results as an operand.
    shape_operands = read.integers(operation.attributes.get(_SHAPE_OPERANDS, []))
    check_axes(_SHAPE_OPERANDS, shape_operands, len(operation.operands))
    if _description(operation) in _SHAPE_PRESERVING:
        shapes = [block.builder.type(value).shape for value in leaves(values)]
    else:
        shapes = [_sizes_in(block, values[index]) for index in shape_operands]
    results = _result_types(block, result_types, shapes, bound)
    if bound and operation.name == "func.call":
        raise Error("passes through, so the `?` sizes of its callee cannot be bound")

    if shape_operands:
        values = [value for index, value in enumerate(values) if index not in shape_operands]
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    if shape_operands:
        operands = [(numbers[value], block.type_of(value)) for value in values]
        pieces = _static_call(operation, shape_operands, operands, results)
    else:
        replaced: dict[int, tuple[Token, str | int]]
        replaced = {at: (token, spell(type)) for at, (token, type) in bound.items()}
        replaced |= {position(u): (u, numbers[v]) for u, v in zip(uses, values, strict=True)}
        pieces = cut(block.unit.text, operation, replaced)
    if operation.regions and DYNAMIC.search("".join(map(str, pieces))):
        raise Error("passes through, so the `?` sizes in its regions cannot be bound")
    foreign = Foreign(
        _description(operation),
        tuple(pieces),
        results,
        block.unit.lines.locate(operation.token),
        tuple(map(block.type_of, numbers)) if has_tuples(numbers) else (),
        reason,
    )
    node = block.builder.add("opaque", *leaves(numbers), foreign=foreign)
    return nested_like(results, block.builder.results(node))


def _as_written(block: EnclosingBlock, value: Nest[int], written: Loose, use: Token) -> Nest[int]:
    """A scalar or a tensor of `index`, which was read as a plain tensor, under its own type."""
    if isinstance(value, tuple) or isinstance(block.builder.type(value), OpaqueType):
        return value
    if (literal := block.constants.value_of(value)) is None:
        raise Error(f"cannot keep {use} as {written}, since it is computed from tensors")
    if written.text.startswith("!"):
        raise Error(f"cannot keep the {written} {use}")
    if written.text.startswith("tensor"):
        text = f"{write_dense(literal)} : {written}"
    else:
        text = write_element(literal.data[()], written.dtype)
        text += "" if written.text == "i1" else f" : {written}"
    foreign = Foreign(
        "arith.constant",
        (f"arith.constant {text}",),
        (OpaqueType.spelled(written.text),),
        block.unit.lines.locate(use),
    )
    return block.builder.results(block.builder.add("opaque", foreign=foreign))[0]


def _sizes_in(block: EnclosingBlock, value: Nest[int]) -> Ints:
    if not isinstance(value, int) or not (sizes := block.constants.size_in(value)):
        raise Error("the shape of a result depends on the values of the arguments")
    return tuple(map(int, sizes.array().flat))


def _result_types(
    block: EnclosingBlock,
    tokens: Sequence[Token],
    shapes: list[Ints],
    bound: dict[int, tuple[Token, Nest[TensorType]]],
) -> tuple[Nest[TensorType], ...]:
    def static(type: Leaf) -> TensorType:
        shape = shapes.pop(0) if shapes else None
        if known := carried(type):
            return known
        if shape is not None and fits(type, sized := TensorType(shape, type.dtype)):
            return sized
        raise Error(f"passes through, so the sizes of its result {type} cannot be worked out")

    results = []
    for token in tokens:
        if position(token) not in bound:
            written = block.unit.type(token)
            parts: list[Leaf] = leaves([written])
            (type,) = nested_like([written], [static(part) for part in parts])
            if spell(type) == spell(written):
                results.append(type)
                continue
            bound[position(token)] = token, type
        results.append(bound[position(token)][1])
    return tuple(results)


def _static_call(
    operation: Operation,
    dropped: Sequence[int],
    operands: Sequence[tuple[int, Nest[TensorType]]],
    results: Sequence[Nest[TensorType]],
) -> list[str | int]:
    """The text of a custom call without the operands that give its results' shapes."""
    attributes = {k: v for k, v in operation.attributes.items() if k != _SHAPE_OPERANDS}
    target = attributes.pop("call_target_name", next(iter(operation.positional), None))
    if isinstance(layouts := attributes.get("operand_layouts"), list):
        attributes["operand_layouts"] = [x for i, x in enumerate(layouts) if i not in dropped]
    uses = [piece for number, _ in operands for piece in (", ", number)][1:]
    types = ", ".join(spell(type) for _, type in operands), ", ".join(map(spell, results))
    head = f"{operation.name} {read.symbol(read.unquote(target))}("
    return [head, *uses, ") {} : ({}) -> ({})".format(read.render(attributes), *types)]


def _description(operation: Operation) -> str:
    named = [operation.attributes.get(key) for key in ("call_target_name", "callee")]
    for target in [*named, *operation.positional[:1]]:
        if isinstance(target, Token) and target.type in ("SYMBOL", "STRING"):
            return f"{operation.name} {read.symbol(read.unquote(target))}"
    return operation.name
