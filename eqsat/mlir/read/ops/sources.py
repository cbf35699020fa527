"""Constants and iota."""

from __future__ import annotations

import re
from typing import Any

from lark import Token

from eqsat.errors import Error
from eqsat.ir.literal import Literal
from eqsat.ir.types import OpaqueType, TensorType
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.syntax.dense import read_dense, read_resource
from eqsat.mlir.syntax.tree import TokenError, Typed
from eqsat.mlir.syntax.types import Loose

_COMPLEX = re.compile(r"#complex\.number<\s*:\s*\w+\s+([^>]*)>")


def _literal(site: OpContext, value: Any, type: TensorType) -> Literal:
    text = value.value if isinstance(value, Typed) else value
    if not isinstance(text, Token):
        raise Error("needs a dense<...> literal")
    blob = site.block.unit.resources.get(text)
    if blob is None and text.startswith(("dense_resource<", "sparse<")):
        raise NotModelled  # the printer was told to elide large constants
    omitted = site.block.unit.lines.source.omitted
    try:
        if blob is not None:
            return read_resource(blob, type, omitted)
        if match := _COMPLEX.fullmatch(text):
            return read_dense(f"dense<({match[1]})>", type)
        return read_dense(text if text.endswith(">") else f"dense<{text}>", type, omitted)
    except Error as error:
        raise TokenError(text, error.message) from None


def _constant(site: OpContext) -> int:
    value = site.take("value", positional=True)
    written = site.block.unit.type(value.type) if isinstance(value, Typed) else site.result
    type = written.static if isinstance(written, Loose) else written
    if not isinstance(type, TensorType) or isinstance(type, OpaqueType):
        raise Error(f"the literal's type is not that of the result, {site.written_result}")
    return site.add("constant", value=_literal(site, value, type))


def _constant_like(site: OpContext) -> int:
    type = site.operand_types(1)[0].with_dtype(site.dtype)
    scalar = _literal(site, site.take("value"), type.with_shape(()))
    return site.builder.constant(Literal(type, scalar.data))


def _iota(site: OpContext) -> int:
    axis = site.integer("dim", "iota_dimension")
    return site.add("iota", shape=site.result.shape, axis=axis, dtype=site.dtype)


READERS: dict[str, Reader] = {
    "stablehlo.constant": _constant,
    "chlo.constant": _constant,
    "arith.constant": _constant,
    "chlo.constant_like": _constant_like,
    "stablehlo.iota": _iota,
}
