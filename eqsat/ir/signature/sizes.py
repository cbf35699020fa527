"""The sizes that a user gives for a program's dynamic dimensions. Every reader binds them."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from eqsat.errors import Error, suggest
from eqsat.ir.signature.ports import Interface, Port
from eqsat.ir.types import Ints

Dims: TypeAlias = Mapping[str, int]
Shapes: TypeAlias = Mapping[Any, Sequence[int]] | Sequence[Sequence[int] | None]


class Sizes:
    """Sizes by dimension name, and shapes by argument position or name (`%` is optional)."""

    def __init__(self, dims: Dims | None = None, shapes: Shapes | None = None) -> None:
        if not isinstance(dims, Mapping | None):
            raise Error(f"dims must be a dict of sizes, got {type(dims).__name__}")
        if not isinstance(shapes, Mapping | list | tuple | None):
            raise Error(f"shapes must be a list or a dict of shapes, got {type(shapes).__name__}")
        items = shapes.items() if isinstance(shapes, Mapping) else enumerate(shapes or ())
        self.dims = {k: _sizes(f"dimension {k!r}", [v])[0] for k, v in (dims or {}).items()}
        self.shapes = {k: _sizes(f"argument {k!r}", v) for k, v in items if v is not None}
        self.seen_arguments: set[object] = set()
        self.seen_dims: set[str] = set()
        self.declared: Interface | None = None  # of the entry function; set before any is bound

    def applied_to(self, interface: Interface) -> Interface:
        """`interface` with these sizes filled in."""
        inputs = []
        for index, port in enumerate(interface.inputs):
            self.seen_arguments.update(keys := (index, port.name, f"%{port.name}"))
            self.seen_dims.update(size for size in port.shape or () if isinstance(size, str))
            inputs.append(self._filled(port))
            for shape in (self.shapes[key] for key in keys if key in self.shapes):
                inputs[-1].check(shape)
                inputs[-1] = port._replace(shape=shape)
        return Interface(tuple(inputs), tuple(map(self._filled, interface.outputs)))

    def _filled(self, port: Port) -> Port:
        shape = port.shape and tuple(
            self.dims.get(size, size) if isinstance(size, str) else size for size in port.shape
        )
        return port._replace(shape=shape)

    def check_used(self) -> None:
        for key in self.shapes:
            if key not in self.seen_arguments:
                raise Error(f"a shape is given for argument {key!r}, which the program lacks")
        for name in self.dims:
            if name not in self.seen_dims:
                hint = suggest(str(name), self.seen_dims)
                raise Error(f"the program has no dimension named {name!r}{hint}")


def _sizes(owner: str, sizes: Any) -> Ints:
    try:
        if min(found := tuple(map(operator.index, sizes)), default=0) >= 0:
            return found
    except TypeError:
        pass
    raise Error(f"the sizes of {owner} must be integers from 0 up, got {sizes!r:.60}")
