"""Ops that accumulate along axes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from eqsat.errors import Error
from eqsat.ir.axes import check_axes, other_axes, pick
from eqsat.ir.dot_algorithm import DotAlgorithm
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops.definition import Attribute, Op, element_type, integer_lists, integers, one_of
from eqsat.ir.types import DType, Ints, Kind, TensorType

COMBINERS = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")
PRECISIONS = ("DEFAULT", "HIGH", "HIGHEST")
PRECISION = one_of("precision", PRECISIONS, default="DEFAULT")


@dataclass(frozen=True)
class DotShape:
    """The extents of a dot's axes by role. Its result is `batch + rows + columns`."""

    batch: Ints
    rows: Ints
    columns: Ints
    contracted: Ints

    @staticmethod
    def of(lhs: TensorType, rhs: TensorType, attrs: Attrs) -> DotShape:
        return _dot_shape(lhs, rhs, attrs["batch"], attrs["contract"])

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The batch, m, n and k of the equivalent batched matrix product."""
        size = math.prod
        return size(self.batch), size(self.rows), size(self.columns), size(self.contracted)


def _dot_shape(
    lhs: TensorType, rhs: TensorType, batch: tuple[Ints, Ints], contract: tuple[Ints, Ints]
) -> DotShape:
    return DotShape(
        pick(lhs.shape, batch[0]),
        pick(lhs.shape, other_axes(lhs.rank, batch[0] + contract[0])),
        pick(rhs.shape, other_axes(rhs.rank, batch[1] + contract[1])),
        pick(lhs.shape, contract[0]),
    )


def _dot(
    lhs: TensorType,
    rhs: TensorType,
    batch: tuple[Ints, Ints],
    contract: tuple[Ints, Ints],
    dtype: DType | None,
    precision: str,
    algorithm: str | None,
) -> TensorType:
    """Both operands are converted to `dtype`, if there is one, unless an algorithm rounds them."""
    check_axes("left batching and contracting dimensions", batch[0] + contract[0], lhs.rank)
    check_axes("right batching and contracting dimensions", batch[1] + contract[1], rhs.rank)
    for role, (left, right) in (("batching", batch), ("contracting", contract)):
        ours, theirs = pick(lhs.shape, left), pick(rhs.shape, right)
        if ours != theirs:
            raise Error(f"{role} extents differ: {list(ours)} and {list(theirs)}")
    if dtype is None and lhs.dtype is not rhs.dtype:
        raise Error(f"element types differ: {lhs.dtype} and {rhs.dtype}")
    shape = _dot_shape(lhs, rhs, batch, contract)
    return TensorType(shape.batch + shape.rows + shape.columns, dtype or lhs.dtype)


def _is_algorithm(value: object) -> bool:
    return isinstance(value, str) and DotAlgorithm.parse(value) is not None


def check_init(x: TensorType, init: TensorType) -> None:
    if init != x.with_shape(()):
        raise Error(f"the initial value must be {x.with_shape(())}, got {init}")


def check_combiner(combiner: str, dtype: DType) -> None:
    if combiner in ("and", "or", "xor") and dtype.kind not in Kind.BITS:
        raise Error(f"{combiner} is not defined on {dtype}")


def reduced_shape(shape: Ints, axes: Ints) -> Ints:
    check_axes("dimensions", axes, len(shape))
    return pick(shape, other_axes(len(shape), axes))


def _reduce(x: TensorType, init: TensorType, axes: Ints, combiner: str) -> TensorType:
    check_init(x, init)
    check_combiner(combiner, x.dtype)
    return x.with_shape(reduced_shape(x.shape, axes))


def identity_of(combiner: str, dtype: DType) -> Literal:
    """The scalar that leaves every value as it is. For a sum that is -0.0: 0.0 + -0.0 is 0.0.

    A complex product is the exception: 1 + 0i changes infinities and the signs of zeros.
    """
    low: complex
    high: complex
    if dtype.is_complex:
        low, high = complex(-math.inf, -math.inf), complex(math.inf, math.inf)
    elif dtype.is_float:
        low, high = -math.inf, math.inf
    elif dtype is DType.i1:
        low, high = False, True
    else:
        low, high = np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max
    identities = {
        "add": complex(-0.0, -0.0) if dtype.is_complex else -0.0,
        "multiply": 1,
        "maximum": low,
        "minimum": high,
        "and": -1 if dtype.is_signed else high,
        "or": 0,
        "xor": 0,
    }
    return Literal(TensorType((), dtype), identities[combiner])


OPS = [
    Op(
        "dot",
        "stablehlo.dot_general",
        2,
        _dot,
        (
            integer_lists("batch"),
            integer_lists("contract"),
            element_type("dtype", optional=True),
            PRECISION,
            Attribute("algorithm", "MLIR's text for one", _is_algorithm, optional=True),
        ),
    ),
    Op("reduce", "stablehlo.reduce", 2, _reduce, (integers("axes"), one_of("combiner", COMBINERS))),
]
