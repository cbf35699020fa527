"""What every structured op is: operands read through affine maps, and a body of scalars."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from eqsat.errors import Error, count
from eqsat.frontends.linalg.nests.affine import AffineMap, Linear, read_map
from eqsat.frontends.linalg.nests.bodies import (
    INDEX,
    check_yield,
    evaluate,
    index_name,
    read_body,
    take_body,
)
from eqsat.frontends.linalg.nests.loops import Loops, Value, Varying
from eqsat.frontends.linalg.nests.reductions import Output, Reductions
from eqsat.ir.axes import other_axes
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.graph import Region
from eqsat.ir.types import Ints
from eqsat.mlir.read.op_context import OpContext
from eqsat.mlir.syntax.tree import TokenError
from eqsat.mlir.syntax.types import fits

# They steer other compilers, or repeat what the number of results says.
_IGNORED = ("doc", "library_call", "lowering_config", "operandSegmentSizes")


def take_operands(site: OpContext, inputs: int | None = None) -> list[Tensor]:
    """The inputs, and then one output for each result."""
    for name in _IGNORED:
        site.take(name, default=None)
    if not 0 < len(site.result_types) <= len(site.operands):
        raise Error("needs one tensor in `outs` for each result")
    return site.tensors(len(site.operands) if inputs is None else inputs + 1)


def take_maps(site: OpContext) -> list[AffineMap]:
    if not isinstance(maps := site.take("indexing_maps"), list):
        raise Error("indexing_maps must be a list")
    return [read_map(site.block.unit.resolve(each)) for each in maps]


def describe(site: OpContext, operand: int) -> str:
    return f"{site.operation.operands[operand]} ({site.builder.type(site.operands[operand])})"


def read_structured(
    site: OpContext, maps: Sequence[AffineMap], named: Callable[..., Tensor] | None = None
) -> list[int]:
    """A `named` op's body is a function of one element of each operand."""
    operands = take_operands(site)
    inputs = len(operands) - len(site.result_types)
    loops = Loops(site.builder, _extents(site, maps))
    elements = [Varying(x.full(0)) for x in operands]
    if all(loops.extents):
        _check_bounds(site, loops, maps)
        elements = [loops.read(x, map.results) for x, map in zip(operands, maps, strict=True)]
    body, given = _body(site, elements, inputs, len(loops.extents), named)
    check_yield(body, [x.dtype for x in operands[inputs:]])
    if not all(loops.extents):
        return site.operands[inputs:]

    outputs = []
    for at, result in enumerate(body.results, inputs):
        kept = _written_loops(site, at, maps[at])
        reduced = tuple(x for x in other_axes(len(loops.extents), kept) if loops.extents[x] > 1)
        outputs.append(Output(at, result, elements[at], kept, reduced))
    given |= dict(enumerate(elements[:inputs]))
    given |= {output.parameter: output.initial for output in outputs if not output.reduced}
    results = Reductions(loops, body, evaluate(loops, body, given), outputs).results()
    return [
        _store(operands[o.parameter], maps[o.parameter], loops.over(result, o.kept)).value
        for o, result in zip(outputs, results, strict=True)
    ]


def _body(
    site: OpContext,
    elements: Sequence[Varying],
    inputs: int,
    depth: int,
    named: Callable[..., Tensor] | None,
) -> tuple[Region, dict[int, Value]]:
    """Its parameters are the elements, and then those whose values come with it."""
    scalars = [element.tensor.type.with_shape(()) for element in elements]
    if named and not site.regions:
        return region_of(lambda *xs: [named(*xs)], scalars), {}
    block = take_body(site)
    written = tuple(site.block.unit.type(type) for _, type in block.arguments)
    if not fits(written, tuple(scalars)):
        wanted = ", ".join(str(scalar.dtype) for scalar in scalars)
        raise TokenError(block.start, f"this block must take ({wanted})")
    index = block.start.update(value="index")
    indices = [(index_name(block.start, loop), index) for loop in range(depth)]
    literals = (None if x.loops else x.tensor.literal for x in elements[:inputs])
    known = {at: literal for at, literal in enumerate(literals) if literal}
    block = replace(block, arguments=block.arguments + indices)
    body, captures = read_body(site, block, scalars + [INDEX] * depth, known)
    return body, captures | {len(scalars) + loop: Linear.of(loop) for loop in range(depth)}


def _extents(site: OpContext, maps: Sequence[AffineMap]) -> Ints:
    """A loop runs along every axis that is indexed by it alone."""
    if len(maps) != len(site.operands):
        raise Error(f"has {count(len(site.operands), 'operand')} but {count(len(maps), 'map')}")
    if len({map.dimensions for map in maps}) > 1 or any(map.symbols for map in maps):
        raise Error("its maps must have the same dimensions, and no symbols")
    found: dict[int, tuple[int, str]] = {}
    for at, map in enumerate(maps):
        shape = site.builder.type(site.operands[at]).shape
        if len(shape) != len(map.results):
            raise Error(f"the map of {describe(site, at)} has {count(len(map.results), 'result')}")
        for axis, index in enumerate(map.results):
            if isinstance(index, Linear) and index.is_loop:
                here = f"axis {axis} of {describe(site, at)} is {shape[axis]}"
                extent, there = found.setdefault(index.loops[0], (shape[axis], here))
                if extent != shape[axis]:
                    raise Error(f"sizes that must be equal differ: {there}, but {here}")
    if missing := other_axes(maps[0].dimensions, list(found)):
        raise Error(f"no operand gives the size of loop d{missing[0]}")
    return tuple(found[loop][0] for loop in sorted(found))


def _check_bounds(site: OpContext, loops: Loops, maps: Iterable[AffineMap]) -> None:
    for at, map in enumerate(maps):
        for axis, index in enumerate(map.results):
            if isinstance(index, Linear):
                low, high = loops.bounds(index)
                if low < 0 or high >= site.builder.type(site.operands[at]).shape[axis]:
                    message = f"its map runs from {low} to {high} along axis {axis}"
                    raise Error(f"{describe(site, at)} is too small: {message}")


def _written_loops(site: OpContext, operand: int, map: AffineMap) -> Ints:
    loops = tuple(loop for index in map.results for loop in index.loops)
    is_plain = all(isinstance(x, Linear) and (x.is_loop or not x.loops) for x in map.results)
    if not is_plain or len(set(loops)) != len(loops):
        name = describe(site, operand)
        raise Error(f"the map of the output {name} may hold only constants and distinct loops")
    return loops


def _store(output: Tensor, map: AffineMap, result: Tensor) -> Tensor:
    """Where the map has a constant, the other elements stay as they are."""
    pairs = zip(map.results, output.shape, strict=True)
    result = result.reshape(*(extent if index.loops else 1 for index, extent in pairs))
    if result.shape == output.shape:
        return result
    starts = (output.full(x.offset, (), INDEX.dtype) for x in map.results if isinstance(x, Linear))
    return output.op("dynamic_update_slice", result, *starts)
