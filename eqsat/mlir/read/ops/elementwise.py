"""Elementwise ops."""

from __future__ import annotations

import re

from eqsat.errors import Error
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.types import Kind
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader, plain
from eqsat.mlir.syntax import attributes as read


def _compare(site: OpContext) -> int:
    direction = read.enum_case(site.take("comparison_direction", positional=True))
    given = site.take("compare_type", positional=True, default=None)
    comparison = "NOTYPE" if given is None else read.enum_case(given)
    dtype = site.operand_types(2)[0].dtype
    natural = "FLOAT" if dtype.kind in Kind.INEXACT else "SIGNED" if dtype.is_signed else "UNSIGNED"
    if comparison not in ("NOTYPE", "TOTALORDER", natural):
        raise Error(f"cannot compare {dtype} as {comparison}")
    order = "total" if comparison == "TOTALORDER" else "partial"
    return site.add("compare", direction=direction, order=order)


def _with_scalars(op: str, *positions: int) -> Reader:
    """Broadcasts the operands that StableHLO allows to be scalars."""

    def read_op(site: OpContext) -> int:
        types = site.operand_types(3)
        for position in positions:
            if types[position].rank == 0 and types[1].rank > 0:
                site.operands[position] = site.builder.add(
                    "broadcast", site.operands[position], shape=types[1].shape, axes=()
                )
        return site.add(op)

    return read_op


def _on_real_numbers(op: str) -> Reader:
    """For an op that MLIR accepts on complex numbers, though nothing defines it there."""

    def read_op(site: OpContext) -> int:
        if site.dtype.is_complex:
            raise NotModelled("it is not defined on complex numbers")
        return site.add(op)

    return read_op


def _bitcast(site: OpContext) -> int:
    source = site.operand_types(1)[0].dtype
    if source.is_complex != site.dtype.is_complex:
        raise NotModelled
    return site.add(
        "bitcast" if source.bits == site.dtype.bits else "reinterpret", dtype=site.dtype
    )


def _reduce_precision(site: OpContext) -> int:
    if "format" not in site.attributes:
        exponent, mantissa = site.integer("exponent_bits"), site.integer("mantissa_bits")
    elif match := re.fullmatch(r"e([0-9]{1,18})m([0-9]{1,18})", str(given := site.take("format"))):
        exponent, mantissa = map(int, match.groups())
    else:
        raise read.wrong(given, "a format such as e5m10")
    if max(exponent, mantissa) >= 1 << 31:
        raise Error("a number of bits must fit in i32")
    return site.add("reduce_precision", exponent_bits=exponent, mantissa_bits=mantissa)


READERS: dict[str, Reader] = {
    **{str(OPS[name].mlir): plain(name) for name in sorted(ELEMENTWISE) if OPS[name].mlir},
    "stablehlo.compare": _compare,
    "stablehlo.select": _with_scalars("select", 0),
    "stablehlo.clamp": _with_scalars("clamp", 0, 2),
    "stablehlo.convert": lambda site: site.add("convert", dtype=site.dtype),
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.reduce_precision": _reduce_precision,
    "stablehlo.remainder": _on_real_numbers("remainder"),
    "chlo.bessel_i1e": _on_real_numbers("bessel_i1e"),
    "chlo.tan": plain("tan"),
}
