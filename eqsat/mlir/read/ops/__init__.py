"""How each op is read, from its attributes in either form to IR. One file a family."""

from eqsat.mlir.read.op_context import Reader
from eqsat.mlir.read.ops import (
    bodies,
    calls,
    contraction,
    control,
    custom_calls,
    decomposed,
    dynamic,
    elementwise,
    indexing,
    layout,
    numerical,
    shapes,
    sources,
)

_FAMILIES = (
    sources,
    elementwise,
    layout,
    indexing,
    contraction,
    bodies,
    numerical,
    control,
    calls,
    custom_calls,
    decomposed,
    dynamic,
    shapes,
)
READERS: dict[str, Reader] = {
    name: reader for family in _FAMILIES for name, reader in family.READERS.items()
}
# These only hand their operands on, which may therefore be tuples or have opaque types.
CARRIERS = frozenset([*control.READERS, *calls.READERS, *custom_calls.READERS])
