"""How each op without control flow is read: from its attributes in either form, to IR."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lark import Token

from eqsat.errors import Error, count, suggest
from eqsat.ir.builder import Builder
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.contraction import COMBINERS, PRECISIONS
from eqsat.ir.types import Kind, TensorType
from eqsat.mlir import attributes as read
from eqsat.mlir.dense import read_dense
from eqsat.mlir.tree import Block, Operation, TokenError, Typed
from eqsat.mlir.unsupported import UNSUPPORTED
from eqsat.text import shorten

_REQUIRED = object()


@dataclass
class Site:
    """One op being read. Reading takes items away, so that any left over can be refused."""

    builder: Builder
    operands: list[int]
    result_types: list[TensorType]
    attributes: dict[str, Any]
    positional: list[Any]
    regions: list[Block]

    @property
    def result(self) -> TensorType:
        if len(self.result_types) != 1:
            raise Error(f"has one result, but the text gives {len(self.result_types)} types")
        return self.result_types[0]

    def take(self, *names: str, positional: bool = False, default: Any = _REQUIRED) -> Any:
        """The attribute under its pretty or its generic name."""
        if positional and self.positional:
            return self.positional.pop(0)
        for name in names:
            if name in self.attributes:
                return self.attributes.pop(name)
        if default is _REQUIRED:
            raise Error(f"needs the attribute '{names[0]}'")
        return default

    def operand_types(self, arity: int) -> list[TensorType]:
        if len(self.operands) != arity:
            raise Error(f"takes {count(arity, 'operand')}, got {len(self.operands)}")
        return [self.builder.type(operand) for operand in self.operands]

    def add(self, op: str, **attributes: Any) -> int:
        return self.builder.add(op, *self.operands, **attributes)

    def check_consumed(self) -> None:
        # MLIR defines attributes with a dialect prefix as discardable.
        for item in [*self.positional, *(name for name in self.attributes if "." not in name)]:
            if not isinstance(item, Token):
                raise Error("has an unexpected list")
            raise TokenError(item, f"unexpected or unsupported attribute '{shorten(item)}'")
        if self.regions:
            raise TokenError(self.regions[0].start, "unexpected region")


def _constant(site: Site) -> int:
    value = site.take("value", positional=True)
    type = read.tensor_type(value.type) if isinstance(value, Typed) else site.result
    text = value.value if isinstance(value, Typed) else value
    if not isinstance(text, Token):
        raise Error("needs a dense<...> literal")
    try:
        literal = read_dense(text, type)
    except Error as error:
        raise TokenError(text, error.message) from None
    return site.add("constant", value=literal)


def _iota(site: Site) -> int:
    axis = read.integer(site.take("dim", "iota_dimension"))
    return site.add("iota", shape=site.result.shape, axis=axis, dtype=site.result.dtype)


def _transpose(site: Site) -> int:
    return site.add("transpose", permutation=read.integers(site.take("dims", "permutation")))


def _broadcast(site: Site) -> int:
    axes = read.integers(site.take("dims", "broadcast_dimensions"))
    return site.add("broadcast", shape=site.result.shape, axes=axes)


def _slice(site: Site) -> int:
    if "start_indices" in site.attributes:
        names = "start_indices", "limit_indices", "strides"
        start, limit, stride = (read.integers(site.take(name)) for name in names)
    else:
        ranges = site.take("ranges", positional=True, default=[])
        if not isinstance(ranges, list):
            raise Error("needs ranges, as in [0:2, 1:8:3]")
        start, limit, stride = (read.integers([r[i] or "1" for r in ranges]) for i in range(3))
    return site.add("slice", start=start, limit=limit, stride=stride)


def _compare(site: Site) -> int:
    direction = read.enum_case(site.take("comparison_direction", positional=True))
    given = site.take("compare_type", positional=True, default=None)
    comparison = "NOTYPE" if given is None else read.enum_case(given)
    dtype = site.operand_types(2)[0].dtype
    natural = {Kind.FLOAT: "FLOAT", Kind.SIGNED: "SIGNED"}.get(dtype.kind, "UNSIGNED")
    if comparison not in ("NOTYPE", "TOTALORDER", natural):
        raise Error(f"cannot compare {dtype} as {comparison}")
    order = "total" if comparison == "TOTALORDER" else "partial"
    return site.add("compare", direction=direction, order=order)


def _with_scalars(op: str, *positions: int) -> Callable[[Site], int]:
    """Broadcasts the operands that StableHLO allows to be scalars."""

    def read_op(site: Site) -> int:
        types = site.operand_types(3)
        for position in positions:
            if types[position].rank == 0 and types[1].rank > 0:
                site.operands[position] = site.builder.add(
                    "broadcast", site.operands[position], shape=types[1].shape, axes=()
                )
        return site.add(op)

    return read_op


def _square(site: Site) -> int:
    site.operand_types(1)
    return site.builder.add("multiply", *site.operands, *site.operands)


_DOT_FIELDS = tuple(
    f"{side}_{role}_dimensions" for role in ("batching", "contracting") for side in ("lhs", "rhs")
)


def _dot(site: Site) -> int:
    if "dot_dimension_numbers" in site.attributes:
        lists = read.named_lists(site.take("dot_dimension_numbers"), _DOT_FIELDS)
        batch, contract = (lists[0], lists[1]), (lists[2], lists[3])
    else:
        batch = read.integer_lists(site.take("batching_dims", default=[[], []]))
        contract = read.integer_lists(site.take("contracting_dims"))
    given = site.take("precision", "precision_config", default=[])
    precisions = {read.enum_case(each) for each in (given if isinstance(given, list) else [given])}
    if unknown := precisions - set(PRECISIONS):
        raise Error(f"unknown precision '{min(unknown)}'")
    # One precision for both operands, the higher, so that rules may swap them.
    precision = max(precisions, key=PRECISIONS.index, default="DEFAULT")
    uniform = all(type.dtype is site.result.dtype for type in site.operand_types(2))
    dtype = None if uniform else site.result.dtype
    return site.add("dot", batch=batch, contract=contract, dtype=dtype, precision=precision)


_COMBINERS = {OPS[name].mlir: name for name in COMBINERS}


def _reduce(site: Site) -> int:
    if len(site.operands) > 2:
        raise Error("several inputs are not supported")
    scalar = site.operand_types(2)[1]
    if site.regions:
        applied = _only_op(site.regions.pop(), scalar)
    else:
        applied = read.unquote(site.take("applies", positional=True))
    if applied not in _COMBINERS:
        raise Error(f"the body must apply one of {', '.join(COMBINERS)} to its two arguments")
    axes = tuple(sorted(read.integers(site.take("dimensions"))))
    return site.add("reduce", axes=axes, combiner=_COMBINERS[applied])


def _only_op(body: Block, scalar: TensorType) -> str | None:
    """The op that the whole body applies to its two arguments, if that is all it does."""
    match body.operations:
        case [Operation(results=[(result, 1)]) as op, Operation("stablehlo.return") as end]:
            names = sorted({name for name, _ in body.arguments})
            written = [type for _, type in body.arguments]
            for signature in (op.signature, end.signature):
                written += [*(signature.operands or []), *signature.results]
            typed = all(read.tensor_type(type) == scalar for type in written)
            if typed and len(names) == 2 and sorted(op.operands) == names:
                return op.name if end.operands == [result] else None
    return None


def _plain(op: str) -> Callable[[Site], int]:
    return lambda site: site.add(op)


READERS: dict[str, Callable[[Site], int]] = {
    **{str(OPS[name].mlir): _plain(name) for name in ELEMENTWISE},
    "stablehlo.constant": _constant,
    "stablehlo.iota": _iota,
    "stablehlo.transpose": _transpose,
    "stablehlo.reshape": lambda site: site.add("reshape", shape=site.result.shape),
    "stablehlo.broadcast_in_dim": _broadcast,
    "stablehlo.slice": _slice,
    "stablehlo.compare": _compare,
    "stablehlo.select": _with_scalars("select", 0),
    "stablehlo.clamp": _with_scalars("clamp", 0, 2),
    "stablehlo.convert": lambda site: site.add("convert", dtype=site.result.dtype),
    "stablehlo.dot_general": _dot,
    "stablehlo.reduce": _reduce,
    "chlo.square": _square,
    "chlo.tan": _plain("tan"),
}
CALLS = ("func.call", "enzyme.batch")
CONTROL = {"stablehlo.while": "while", "stablehlo.if": "if"}
TERMINATORS = ("func.return", "stablehlo.return")
KNOWN = frozenset([*READERS, *CALLS, *CONTROL, *TERMINATORS, "builtin.module", "func.func"])


def check_known(name: str, token: Token) -> None:
    if name in KNOWN:
        return
    dialect, _, stem = name.rpartition(".")
    if name in UNSUPPORTED:
        raise TokenError(token, f"op '{name}' is not supported")
    if dialect and not suggest(dialect, ("stablehlo", "chlo", "mhlo", "func", "enzyme")):
        raise TokenError(token, f"unknown op '{shorten(name)}'; eqsat reads StableHLO and CHLO")
    # Compared without the dialect, whose shared letters would make any two ops look alike.
    by_stem = {known.rpartition(".")[2]: known for known in sorted(KNOWN)}
    raise TokenError(token, f"unknown op '{shorten(name)}'{suggest(stem, by_stem)}")
