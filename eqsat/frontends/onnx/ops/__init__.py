"""The converter of each op, one file a family. `converters.py` says how they are called.

An op that onnx defines by a function is here only if that function is inexact or slow, or if an
older opset has the op without it.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from eqsat.frontends.onnx.ops import (
    control,
    elementwise,
    indexing,
    layout,
    normalization,
    products,
    quantization,
    recurrent,
    reductions,
    resize,
    sources,
    windows,
)
from eqsat.ir.building.tensor import Tensor

Converter: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]

_FAMILIES = (
    sources,
    elementwise,
    layout,
    indexing,
    reductions,
    normalization,
    products,
    windows,
    resize,
    quantization,
    recurrent,
    control,
)
CONVERTERS: dict[str, Converter] = {
    name: converter for family in _FAMILIES for name, converter in family.OPS.items()
}
SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
