"""The custom calls that `jax.export` writes for what StableHLO cannot say. Others pass through."""

from __future__ import annotations

import re
from collections.abc import Sequence

from eqsat.errors import Error
from eqsat.ir.types import Ints
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader, plain
from eqsat.mlir.read.ops import lapack, numerical
from eqsat.mlir.read.ops.bodies import reduce_window
from eqsat.mlir.read.ops.calls import callee_body
from eqsat.mlir.syntax import attributes as read

_LINK = re.compile(r"[,.\s]*Please see https?://.*")


def _shape_assertion(site: OpContext) -> Ints:
    values = [site.known_integers(operand) for operand in site.operands]
    if not values or not values[0]:
        raise NotModelled
    message = _LINK.sub("", read.unquote(site.take("error_message")))
    if not values[0][0]:
        for index, value in enumerate(values[1:]):
            message = message.replace(f"{{{index}}}", str(value[0]) if value else "?")
        raise Error(message)
    return ()


def _top_k(site: OpContext) -> Ints:
    if len(k := site.take_sizes(1)[0]) != 1:
        raise Error("k must be a scalar")
    return site.builder.results(site.add("top_k", k=k[0]))


def _random_bits(site: OpContext) -> Ints:
    return numerical.random_bits(site, *site.take_sizes(1))


def _reduce_window(site: OpContext) -> Ints:
    window, stride, base_dilation, window_dilation, padding = site.take_sizes(5)
    if not isinstance(called := site.take("called_computations"), list) or len(called) != 1:
        raise Error("needs one called computation")
    inits = site.operands[len(site.operands) // 2 :]
    return reduce_window(
        site,
        callee_body(site, read.unquote(called[0]), inits * 2),
        window=window,
        stride=stride,
        low=padding[::2],
        high=padding[1::2],
        base_dilation=base_dilation,
        window_dilation=window_dilation,
    )


def _mhlo_top_k(site: OpContext) -> Sequence[int] | int:
    given = site.take("mhlo.attributes")
    if not isinstance(given, dict) or given.get("largest", "true") != "true":
        raise NotModelled
    return site.builder.results(site.add("top_k", k=read.integer(given.get("k"))))


TARGETS: dict[str, Reader] = {
    "shape_assertion": _shape_assertion,
    "stablehlo.dynamic_top_k": _top_k,
    "stablehlo.dynamic_rng_bit_generator": _random_bits,
    "stablehlo.dynamic_reduce_window": _reduce_window,
    "mhlo.topk": _mhlo_top_k,
    "mhlo.erf": plain("erf"),
    "mhlo.tan": plain("tan"),
}


def _custom_call(site: OpContext) -> int | Sequence[int]:
    target = read.unquote(site.take("call_target_name", positional=True))
    reader = TARGETS.get(target) or lapack.TARGETS.get(target)
    if reader is None or not site.has_plain_types:
        raise NotModelled
    results = reader(site)
    site.attributes.clear()  # they say how to make a call, and none is left
    return results


READERS: dict[str, Reader] = {"stablehlo.custom_call": _custom_call}
