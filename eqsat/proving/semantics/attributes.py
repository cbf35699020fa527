"""Every value of the attributes of an op in a pattern. Axes are enumerated, and sizes are unknowns.

A draw may include invalid values, which the op's own conditions then rule out. It must miss none.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, permutations
from typing import Any

from eqsat.ir.axes import other_axes
from eqsat.ir.ops import OPS
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, Ints
from eqsat.proving.semantics.tensor import Tensor
from eqsat.proving.symbolic.path import Path

Options = list[dict[str, Any]]
# For some attributes, nested tuples of: an integer, a name for equal values, or None for any.
Patterns = tuple[tuple[str, Any], ...]

_WORDS: dict[str, Any] = {
    "direction": DIRECTIONS,
    "order": ("partial", "total"),
    "combiner": COMBINERS,
    "dtype": tuple(DType),
    "transpose": ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
    **dict.fromkeys(("sorted", "unique", "lower", "left", "unit_diagonal", "full"), (False, True)),
}


@cache
def _lists(axes: Ints, length: int | None = None) -> list[Ints]:
    lengths = range(len(axes) + 1) if length is None else [length]
    return [each for n in lengths for each in permutations(axes, n)]


def _axes(rank: int, length: int | None = None) -> list[Ints]:
    return _lists(tuple(range(rank)), length)


@cache
def _pairings(left: int, right: int, ranks: range) -> list[dict[str, Any]]:
    return [
        {"batch": (ours[:shared], theirs[:shared]), "contract": (ours[shared:], theirs[shared:])}
        for ours in _axes(left)
        for theirs in _axes(right, len(ours))
        for shared in range(len(ours) + 1)
        if left + right - 2 * len(ours) + shared in ranks
    ]


@cache
def _indexings(operand: int, indices: int, ranks: range) -> list[dict[str, Any]]:
    return [
        {
            "window": window,
            "collapsed": collapsed,
            "batch": (ours, theirs),
            "index_map": index_map,
            "index_axis": index_axis,
        }
        for index_axis in range(indices + 1)
        for picking in [other_axes(indices, [index_axis])]
        for theirs in _lists(picking)
        for ours in combinations(range(operand), len(theirs))
        for rest in [other_axes(operand, ours)]
        for index_map in _lists(rest)
        if index_axis < indices or len(index_map) == 1
        for count in range(len(rest) + 1)
        if (rank := len(picking) + len(rest) - count) in ranks
        for collapsed in combinations(rest, count)
        for window in combinations(range(rank), len(rest) - count)
    ]


def _named_axes(name: str, rank: int, lengths: Ints) -> Options:
    return [{name: each} for length in lengths for each in _axes(rank, length)]


@cache
def _fitting(patterns: Patterns, options: Callable[..., Options], *arguments: Any) -> Options:
    """Leaves out what the patterns are sure to refuse, each of which would cost a path."""

    def fits(pattern: Any, value: Any, names: dict[str, Any]) -> bool:
        if type(pattern) is tuple:
            is_as_long = type(value) is tuple and len(value) == len(pattern)
            return is_as_long and all(
                fits(*pair, names) for pair in zip(pattern, value, strict=True)
            )
        expected = names.setdefault(pattern, value) if type(pattern) is str else pattern
        return bool(expected is None or expected == value)

    def is_kept(option: dict[str, Any]) -> bool:
        names: dict[str, Any] = {}
        return all(fits(each, option[name], names) for name, each in patterns if name in option)

    return list(filter(is_kept, options(*arguments)))


def drawn(
    path: Path, op: str, xs: Sequence[Tensor], ranks: range, patterns: Patterns
) -> dict[str, Any]:
    """Attributes at which the result has one of `ranks`, and that may fit the patterns."""
    attrs = _drawn(path, op, xs, ranks, patterns)
    for attribute in OPS[op].attributes:
        if (name := attribute.name) not in attrs:
            attrs[name] = path.one_of(_WORDS[name]) if name in _WORDS else attribute.default
    return attrs


def _drawn(
    path: Path, op: str, xs: Sequence[Tensor], ranks: range, patterns: Patterns
) -> dict[str, Any]:
    rank, integers = xs[0].rank if xs else 0, path.integers

    def fitting(options: Callable[..., Options], *arguments: Any) -> dict[str, Any]:
        return dict(path.choose(_fitting(patterns, options, *arguments)))

    def axes(name: str, rank: int, *lengths: int) -> dict[str, Any]:
        return fitting(_named_axes, name, rank, lengths)

    match op:
        case "iota":
            rank = path.choose(ranks)
            return {"shape": integers(rank, 0), "axis": path.choose(range(rank))}
        case "transpose":
            return axes("permutation", rank, rank)
        case "reshape":
            return {"shape": integers(path.choose(ranks), 0)}
        case "broadcast":
            shape = list(integers(path.choose([each for each in ranks if each >= rank]), 0))
            placed = axes("axes", len(shape), rank)["axes"]
            for extent, axis in zip(path.resolved(xs[0].shape), placed, strict=True):
                if extent != 1 and path.choose([True, False]):
                    shape[axis] = extent
                else:
                    path.same(extent, 1)
            return {"shape": tuple(shape), "axes": placed}
        case "reverse":
            return axes("axes", rank, *range(rank + 1))
        case "reduce":
            return axes("axes", rank, *(rank - kept for kept in ranks if kept <= rank))
        case "slice":
            return {name: integers(rank) for name in ("start", "limit", "stride")}
        case "pad":
            return {name: integers(rank) for name in ("low", "high", "interior")}
        case "concatenate":
            return {"axis": path.choose(range(rank))}
        case "dynamic_slice":
            return {"sizes": integers(rank)}
        case "gather":
            return fitting(_indexings, rank, xs[1].rank, ranks) | {"sizes": integers(rank)}
        case "scatter":
            slices = range(xs[2].rank, xs[2].rank + 1)
            combiner = path.one_of(("replace", *COMBINERS))
            return fitting(_indexings, rank, xs[1].rank, slices) | {"combiner": combiner}
        case "dot":
            return fitting(_pairings, rank, xs[1].rank, ranks) | {"dtype": None}
        case "convolution":
            path.that(rank >= 2)
            orders = ("lhs_axes", "rhs_axes", "result_axes")
            sliding = ("stride", "low", "high", "base_dilation", "window_dilation")
            groups = {name: dict(patterns).get(name) for name in ("feature_groups", "batch_groups")}
            return {
                **{name: axes(name, rank, rank)[name] for name in orders},
                **{name: integers(rank - 2) for name in sliding},
                **{name: 1 if value == 1 else path.integer(1) for name, value in groups.items()},
                "dtype": None,
            }
        case "reduce_precision":
            return {"exponent_bits": path.integer(), "mantissa_bits": path.integer()}
    return {}
