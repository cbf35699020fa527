"""Binds the `?` sizes of a function's arguments to what the user gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lark import Token

from eqsat.errors import Error
from eqsat.ir.signature.sizes import Sizes
from eqsat.ir.types import TensorType
from eqsat.mlir.read import symbolic
from eqsat.mlir.syntax.tree import TokenError
from eqsat.mlir.syntax.types import Leaf, carried, fits


def symbolic_specifications(arguments: Sequence[tuple[Token, Leaf]], text: str) -> dict[int, str]:
    """JAX's shapes, such as `(b, 2*n)`, by argument. `text` is that of the function."""
    dynamic = [index for index, (_, type) in enumerate(arguments) if carried(type) is None]
    specifications = symbolic.symbolic_shapes(text) if dynamic else []
    matched = len(specifications) == len(dynamic)
    return dict(zip(dynamic, specifications, strict=True)) if matched else {}


def bind_arguments(
    sizes: Sizes, arguments: Sequence[tuple[Token, Leaf]], specifications: Mapping[int, str]
) -> list[TensorType]:
    types = []
    for index, (name, type) in enumerate(arguments):
        try:
            types.append(_type(sizes, index, name, type, specifications.get(index, "")))
        except Error as error:
            raise TokenError(name, f"argument {index} ({name}) {error.message}") from None
    return types


def _type(sizes: Sizes, index: int, name: str, type: Leaf, specification: str) -> TensorType:
    keys = index, str(name), name[1:]
    sizes.seen_arguments.update(keys)
    sizes.seen_dims.update(names := symbolic.names_in(specification))
    shapes = {sizes.shapes[key] for key in keys if key in sizes.shapes}
    if names and all(each in sizes.dims for each in names):
        shapes.add(symbolic.evaluate(specification, sizes.dims))
    if len(shapes) > 1:
        raise Error(f"is given the shapes {' and '.join(str(list(s)) for s in sorted(shapes))}")
    for shape in shapes:
        if not fits(type, bound := TensorType(shape, type.dtype)):
            raise Error(f"is a {type}, which cannot have the shape {list(shape)}")
        return carried(type) or bound
    if static := carried(type):
        return static
    options = f"shapes={{{index}: (...)}} or --shape {index}=..."
    if missing := [each for each in names if each not in sizes.dims]:
        options += f", or by name with dims={{'{missing[0]}': ...}} or --dim {missing[0]}=..."
    raise Error(f"has the dynamic shape {type}; give its sizes with {options}")
