"""The types of a model's inputs, with their open sizes bound to what the user gives."""

from __future__ import annotations

import onnx

from eqsat.errors import Error
from eqsat.frontends.onnx.tensors import element_type
from eqsat.ir.signature.ports import Interface, Port
from eqsat.ir.signature.sizes import Sizes
from eqsat.ir.types import Ints, TensorType

Pattern = list[int | str]  # sizes and their names; "?" has none


def open_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """An input that has an initializer is a constant."""
    stored = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in stored]


def argument_types(graph: onnx.GraphProto, sizes: Sizes) -> list[TensorType]:
    inputs = open_inputs(graph)
    for index, value in enumerate(inputs):
        sizes.seen_arguments.update((index, value.name))
        sizes.seen_dims.update(size for size in _pattern(value) or () if isinstance(size, str))
    sizes.check_used()
    types = []
    for index, value in enumerate(inputs):
        try:
            if not value.type.HasField("tensor_type"):
                raise Error("only tensors are supported")
            dtype = element_type(value.type.tensor_type.elem_type)
            types.append(TensorType(_shape(index, value, sizes), dtype))
        except Error as error:
            raise Error(f"input {index} ({value.name}): {error.message}") from None
    return types


def declared_interface(graph: onnx.GraphProto) -> Interface | None:
    """None if an input is no tensor of a supported type."""
    interface = Interface(tuple(map(_port, open_inputs(graph))), tuple(map(_port, graph.output)))
    return None if any(port.dtype is None for port in interface.inputs) else interface


def _port(value: onnx.ValueInfoProto) -> Port:
    pattern = _pattern(value)
    shape = None if pattern is None else tuple(None if size == "?" else size for size in pattern)
    try:
        return Port(value.name, shape, element_type(value.type.tensor_type.elem_type).numpy)
    except Error:
        return Port(value.name, shape, None)


def _pattern(value: onnx.ValueInfoProto) -> Pattern | None:
    if not value.type.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else name or "?"
        for dim in value.type.tensor_type.shape.dim
        for name in [str(dim.dim_param)]
    ]


def _shape(index: int, value: onnx.ValueInfoProto, sizes: Sizes) -> Ints:
    given = sorted({sizes.shapes[key] for key in (index, value.name) if key in sizes.shapes})
    if len(given) > 1:
        raise Error(f"it is given the shapes {list(given[0])} and {list(given[1])}")
    by_shape = f"shapes={{{index}: (...)}} or --shape {index}=..."
    if (pattern := _pattern(value)) is None:
        if not given:
            raise Error(f"its rank is unknown; give its sizes with {by_shape}")
        return given[0]
    pattern = [sizes.dims.get(size, size) if isinstance(size, str) else size for size in pattern]
    shown = f"[{', '.join(map(str, pattern))}]"
    for shape in given:
        pairs = zip(pattern, shape, strict=False)
        if len(shape) != len(pattern) or any(isinstance(a, int) and a != b for a, b in pairs):
            raise Error(f"its shape is {shown}, which cannot be {list(shape)}")
        return shape
    if names := list(dict.fromkeys(size for size in pattern if isinstance(size, str))):
        entries = ", ".join(f"'{name}': ..." for name in names)
        by_name = f"dims={{{entries}}} or {' '.join(f'--dim {name}=...' for name in names)}"
        options = by_shape if "?" in names else by_name
        raise Error(f"its shape is {shown}; give the open sizes with {options}")
    return tuple(map(int, pattern))
