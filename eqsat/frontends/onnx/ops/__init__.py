"""The converter of each ONNX op: its inputs and attributes in, the tensors of its results out.

Each file holds one family and ends in its `OPS` table. Start at `layout.py` for plain examples, and
at `../converters.py` for how a converter's signature selects its arguments. An op that onnx defines
by a function is here only if that function is inexact or slow, or if an older opset lacks it.
`contrib/` has the ops that ONNX Runtime adds.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from eqsat.frontends.onnx.ops import (
    control,
    elementwise,
    indexing,
    layout,
    products,
    reductions,
    selection,
    sequences,
    sources,
)
from eqsat.frontends.onnx.ops.nn import normalization, quantization, recurrent, resize, windows
from eqsat.frontends.onnx.sequence import Data

Converter: TypeAlias = Callable[..., Data | Sequence[Data]]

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
    selection,
    sequences,
)
CONVERTERS: dict[str, Converter] = {
    name: converter for family in _FAMILIES for name, converter in family.OPS.items()
}
