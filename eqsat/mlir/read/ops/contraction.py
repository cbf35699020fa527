"""Dots and convolutions."""

from __future__ import annotations

import re
from typing import Any

from lark import Token

from eqsat.errors import Error
from eqsat.ir.dot_algorithm import DotAlgorithm
from eqsat.ir.ops.contraction import PRECISIONS
from eqsat.ir.types import Ints, Kind
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax import fields

_LAYOUTS = re.compile(
    r"(?:#stablehlo\.conv<\s*)?\[([^\]]*)\]\s*x\s*\[([^\]]*)\]\s*->\s*\[([^\]]*)\]\s*>?"
)
_RAW_LAYOUTS = [
    "input_batch_dimension",
    "input_feature_dimension",
    "input_spatial_dimensions",
    "kernel_output_feature_dimension",
    "kernel_input_feature_dimension",
    "kernel_spatial_dimensions",
    "output_batch_dimension",
    "output_feature_dimension",
    "output_spatial_dimensions",
]


def _arithmetic(site: OpContext) -> dict[str, Any]:
    """The precision, and the type in which the products are taken."""
    given = site.take("precision", "precision_config", default=[])
    precisions = {read.enum_case(each) for each in (given if isinstance(given, list) else [given])}
    if unknown := precisions - set(PRECISIONS):
        raise Error(f"unknown precision '{min(unknown)}'")
    # One precision for both operands, the higher, so that rules may swap them.
    precision = max(precisions, key=PRECISIONS.index, default="DEFAULT")
    uniform = all(site.builder.type(operand).dtype is site.dtype for operand in site.operands)
    return {"precision": precision, "dtype": None if uniform else site.dtype}


def _dot_general(site: OpContext) -> int:
    for name in ("block_scaling_config", "sparsity_config"):
        if name in site.attributes:
            raise NotModelled(f"eqsat does not follow a {name}")
    if "dot_dimension_numbers" in site.attributes:
        lists = read.fields(site.take("dot_dimension_numbers"), fields.DOT)
        batch, contract = (lists[0], lists[1]), (lists[2], lists[3])
    else:
        batch = read.integer_lists(site.take("batching_dims", default=[[], []]))
        contract = read.integer_lists(site.take("contracting_dims"))
    if (algorithm := site.take("algorithm", default=None)) is not None:
        if not isinstance(algorithm, Token) or not algorithm.endswith(">"):
            raise read.wrong(algorithm, "an algorithm")
        algorithm = f"<{' '.join(algorithm[algorithm.index('<') + 1 : -1].split())}>"
        dtypes = [site.dtype, *(type.dtype for type in site.operand_types(2))]
        is_real = all(dtype.kind in Kind.INTEGER | Kind.FLOAT for dtype in dtypes)
        if not (DotAlgorithm.parse(algorithm) and is_real):
            raise NotModelled("eqsat does not follow this algorithm")
    return site.add("dot", batch=batch, contract=contract, algorithm=algorithm, **_arithmetic(site))


def _dot(site: OpContext) -> int:
    contract = (site.operand_types(2)[0].rank - 1,), (0,)
    return site.add("dot", batch=((), ()), contract=contract, **_arithmetic(site))


def _layouts(value: Any) -> list[Ints]:
    if not isinstance(value, Token) or not (match := _LAYOUTS.fullmatch(value)):
        lists = read.fields(value, _RAW_LAYOUTS)
        return [(lists[i] or (0,)) + (lists[i + 1] or (0,)) + lists[i + 2] for i in (0, 3, 6)]
    layouts = []
    for text, letters in zip(match.groups(), fields.LAYOUTS.values(), strict=True):
        labels = [label.strip() for label in text.split(",")]
        wanted = [*letters, *map(str, range(len(labels) - 2))]
        if sorted(labels) != sorted(wanted):
            raise Error(f"[{text}] must be an order of {', '.join(wanted)}")
        layouts.append(tuple(map(labels.index, wanted)))
    return layouts


def steps(site: OpContext, rank: int, *names: str) -> Ints:
    """Strides or dilations. To MLIR an empty list is as good as none."""
    return site.integers(*names, default=()) or (1,) * rank


def placement(site: OpContext, rank: int, padding: Ints | None = None) -> dict[str, Ints]:
    """The strides and the padding of a window."""
    if padding is None:
        padding = site.integers("pad", "padding", default=()) or (0, 0) * rank
    stride = steps(site, rank, "stride", "window_strides")
    return {"stride": stride, "low": padding[::2], "high": padding[1::2]}


def convolution(site: OpContext, padding: Ints | None = None) -> int:
    rank = site.operand_types(2)[0].rank - 2
    layouts = dict(zip(fields.LAYOUTS, _layouts(site.take("dimension_numbers")), strict=True))
    reversal = site.integers("reverse", "window_reversal", default=())
    if any(reversal):
        if len(reversal) != len(spatial := layouts["rhs_axes"][2:]):
            raise Error("needs one window reversal for each spatial dimension")
        axes = tuple(sorted(axis for axis, flag in zip(spatial, reversal, strict=True) if flag))
        site.operands[1] = site.builder.add("reverse", site.operands[1], axes=axes)
    return site.add(
        "convolution",
        **layouts,
        **placement(site, rank, padding),
        base_dilation=steps(site, rank, "lhs_dilate", "lhs_dilation"),
        window_dilation=steps(site, rank, "rhs_dilate", "rhs_dilation"),
        feature_groups=site.integer("feature_group_count"),
        batch_groups=site.integer("batch_group_count"),
        **_arithmetic(site),
    )


READERS: dict[str, Reader] = {
    "stablehlo.dot_general": _dot_general,
    "stablehlo.dot": _dot,
    "stablehlo.convolution": convolution,
}
