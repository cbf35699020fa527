"""The types of elementwise ops. `scalars/` has what each computes."""

from __future__ import annotations

from functools import cache
from typing import Any

from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.ops import OPS
from eqsat.ir.types import DType, TensorType, as_tensor
from eqsat.proving.semantics.tensor import FLOATS, Site, Tensor, apply
from eqsat.proving.symbolic.terms import Choice, at_most, both


@cache
def _result_types(op: str) -> dict[DType, DType]:
    """By the type of the operands, as the registry infers them."""
    found = {}
    for dtype in DType:
        try:
            operands = [TensorType((), dtype)] * (OPS[op].arity or 0)
            found[dtype] = as_tensor(OPS[op].result_type(operands, Attrs({}))).dtype
        except Error:
            continue
    return found


def mapped(site: Site, op: str, dtype: Choice, xs: list[Tensor], *attributes: Any) -> Tensor:
    for x in xs[1:]:
        site.need.same(xs[0].shape, x.shape)
    return Tensor(
        xs[0].shape,
        dtype,
        lambda i: apply(op, dtype, *(x.at(i) for x in xs), attributes=attributes),
    )


def elementwise(site: Site, op: str, xs: list[Tensor], attrs: dict[str, Any]) -> Tensor:
    path, need = site
    dtype = xs[-1].dtype
    for x in xs[op == "select" :]:
        need.same(x.dtype, dtype)
    match op:
        case "select":
            need.same(xs[0].dtype, DType.i1)
            return mapped(site, op, dtype, xs)
        case "convert":
            return mapped(site, op, attrs["dtype"], xs)
        case "compare":
            if path.are_same(attrs["order"], "total"):
                need.among(dtype, FLOATS)
            return mapped(site, op, DType.i1, xs, attrs["direction"], attrs["order"])
        case "bitcast":
            source = path.pick(dtype)
            alike = [t for t in DType if (t.bits, t.is_complex) == (source.bits, source.is_complex)]
            need.among(attrs["dtype"], alike)
            return mapped(site, op, attrs["dtype"], xs)
        case "reduce_precision":
            bits = attrs["exponent_bits"], attrs["mantissa_bits"]
            need.among(dtype, FLOATS)
            need.that(both(at_most(1, bits[0]), at_most(0, bits[1])))
            return mapped(site, op, dtype, xs, *bits)
    results = _result_types(op)
    need.among(dtype, results)
    if not path.is_among(dtype, [each for each in results if results[each] is each]):
        is_test = set(results.values()) == {DType.i1}
        dtype = DType.i1 if is_test else results[path.pick(dtype)]
    return mapped(site, op, dtype, xs)
