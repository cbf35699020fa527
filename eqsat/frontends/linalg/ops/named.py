"""The ops of the linalg dialect, but for convolutions and pooling, as maps and a body."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.linalg.nests.affine import AffineMap
from eqsat.frontends.linalg.nests.bodies import index_name, read_index
from eqsat.frontends.linalg.nests.structured import (
    describe,
    read_structured,
    take_maps,
    take_operands,
)
from eqsat.frontends.linalg.scalars.arith import Function, apply
from eqsat.frontends.linalg.scalars.signless import View, cast, signed, unsigned
from eqsat.ir.axes import check_axes, inverse, is_permutation, other_axes
from eqsat.ir.building.derived import logarithm
from eqsat.ir.building.reductions import softmax
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read


def _generic(site: OpContext) -> list[int]:
    """The maps of the outputs say which loops reduce, so the iterator types are only checked."""
    maps, kinds = take_maps(site), site.take("iterator_types")
    if not isinstance(kinds, list) or any(map.dimensions != len(kinds) for map in maps):
        raise Error("needs one iterator type for each dimension of its maps")
    for kind in kinds:
        name = read.unquote(kind) if str(kind).startswith('"') else read.enum_case(kind)
        if name not in ("parallel", "reduction"):
            raise read.wrong(kind, "parallel or reduction")
    return read_structured(site, maps)


def _view(site: OpContext) -> View:
    given = site.take("cast", default=None)
    views = {"cast_signed": signed, "cast_unsigned": unsigned}
    if (view := signed if given is None else views.get(read.enum_case(given))) is None:
        raise read.wrong(given, " or ".join(views))
    return view


def _identities(site: OpContext) -> list[AffineMap]:
    rank = len(take_operands(site)[-1].shape)
    return [AffineMap.picking(rank, range(rank))] * len(site.operands)


def _copy(site: OpContext, is_fill: bool = False) -> list[int]:
    take_operands(site, 1)
    maps, view = _identities(site), _view(site)
    if is_fill:
        maps[0] = AffineMap(maps[0].dimensions, ())
    return read_structured(site, maps, lambda x, out: cast(x, out.dtype, view))


def _transpose(site: OpContext) -> list[int]:
    rank, permutation = len(take_operands(site, 1)[0].shape), site.integers("permutation")
    if len(permutation) != rank or not is_permutation(permutation):
        raise Error(f"{list(permutation)} is not a permutation of the axes of {describe(site, 0)}")
    maps = [AffineMap.picking(rank, loops) for loops in (inverse(permutation), range(rank))]
    return read_structured(site, maps, lambda x, _: x)


def _without_dimensions(site: OpContext, wide: Tensor) -> tuple[AffineMap, AffineMap]:
    """The maps of a tensor, and of one that lacks the op's `dimensions`."""
    rank, axes = len(wide.shape), site.integers("dimensions")
    check_axes("dimensions", axes, rank)
    return AffineMap.picking(rank, range(rank)), AffineMap.picking(rank, other_axes(rank, axes))


def _broadcast(site: OpContext) -> list[int]:
    wide, narrow = _without_dimensions(site, take_operands(site, 1)[1])
    return read_structured(site, [narrow, wide], lambda x, _: x)


def _reduce(site: OpContext) -> list[int]:
    wide, narrow = _without_dimensions(site, take_operands(site)[0])
    outputs = len(site.result_types)
    return read_structured(site, [wide] * outputs + [narrow] * outputs)


def _map(site: OpContext) -> list[int]:
    maps = _identities(site)
    for block in site.regions:
        if len(block.arguments) == len(maps) - 1:  # older MLIR does not pass the output
            type = block.start.update(value=str(site.dtype))
            arguments = [*block.arguments, (index_name(block.start, -1), type)]
            site.regions = [replace(block, arguments=arguments)]
    return read_structured(site, maps)


def _elementwise(site: OpContext, kind: str | None = None) -> list[int]:
    """`linalg.elementwise` has its kind as an attribute, and the others in their name."""
    given = kind or site.take("kind")
    if (kind := kind or read.enum_case(given)) not in _ELEMENTWISE:
        raise read.wrong(given, "an elementwise function")
    function, arity = _ELEMENTWISE[kind]
    if take_operands(site, arity)[-1].dtype is DType.i1 and kind != "select":
        raise Error("is not supported on i1")
    maps = take_maps(site) if "indexing_maps" in site.attributes else _identities(site)
    return read_structured(site, maps, lambda *xs: apply(function, *xs[:-1]))


def _on_unsigned(op: str, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_float:
        raise Error(f"is not defined on {x.dtype}")
    return unsigned(x).op(op, unsigned(y)).convert(x.dtype)


def _contraction(equation: str | None) -> Reader:
    """Operands after the first two are their zero points."""

    def body(view: View, *elements: Tensor) -> Tensor:
        total = elements[-1]
        x, y, *zeros = (cast(element, total.dtype, view) for element in elements[:-1])
        if zeros:
            x, y = x - zeros[0], y - zeros[1]
        return total | (x & y) if total.dtype is DType.i1 else total + x * y

    def read_op(site: OpContext) -> list[int]:
        terms = equation.replace("->", ",").split(",") if equation else []
        take_operands(site, max(2, len(terms) - 1))
        letters = list(dict.fromkeys(terms[-1] + terms[0])) if terms else []
        maps = [AffineMap.picking(len(letters), map(letters.index, term)) for term in terms]
        if not maps or "indexing_maps" in site.attributes:
            maps = take_maps(site)
        return read_structured(site, maps, partial(body, _view(site)))

    return read_op


def _softmax(site: OpContext) -> int:
    (x, out), axis = take_operands(site, 1), site.integer("dimension")
    if x.type != out.type:
        raise Error(f"{describe(site, 0)} and {describe(site, 1)} must have one type")
    return softmax(x, (axis,)).value


_CONTRACTIONS = {
    "contract": None,
    "dot": "k,k->",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "matmul": "mk,kn->mn",
    "matmul_transpose_a": "km,kn->mn",
    "matmul_transpose_b": "mk,nk->mn",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_matmul_transpose_a": "bkm,bkn->bmn",
    "batch_matmul_transpose_b": "bmk,bnk->bmn",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "mmt4d": "MKmk,NKnk->MNmn",
    "batch_mmt4d": "bMKmk,bNKnk->bMNmn",
    "quantized_matmul": "mk,kn,,->mn",
    "quantized_batch_matmul": "bmk,bkn,,->bmn",
}
_ALIKE = "abs acos acosh asin asinh atan atanh ceil cos erf exp floor log log1p log2 rsqrt sin sqrt"
_UNARY: dict[str, Function] = {
    **{name: name for name in f"{_ALIKE} tan tanh".split()},
    "log10": partial(logarithm, 10),
    "negf": "negate",
    "round": "round_nearest_afz",
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
}
_BINARY: dict[str, Function] = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "div_unsigned": partial(_on_unsigned, "divide"),
    "max_signed": "maximum",
    "min_signed": "minimum",
    "max_unsigned": partial(_on_unsigned, "maximum"),
    "min_unsigned": partial(_on_unsigned, "minimum"),
    "powf": "power",
}
_ELEMENTWISE: dict[str, tuple[Function, int]] = {
    **{kind: (function, 1) for kind, function in _UNARY.items()},
    **{kind: (function, 2) for kind, function in _BINARY.items()},
    "select": ("select", 3),
}
_OPS: dict[str, Reader] = {
    **{name: _contraction(equation) for name, equation in _CONTRACTIONS.items()},
    **{kind.removesuffix("_signed"): partial(_elementwise, kind=kind) for kind in _ELEMENTWISE},
    "elementwise": _elementwise,
    "generic": _generic,
    "index": read_index,
    "fill": partial(_copy, is_fill=True),
    "copy": _copy,
    "transpose": _transpose,
    "broadcast": _broadcast,
    "reduce": _reduce,
    "map": _map,
    "softmax": _softmax,
}
READERS = {f"linalg.{name}": reader for name, reader in _OPS.items()}
