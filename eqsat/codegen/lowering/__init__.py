"""Any region in; an equivalent one out, with only ops that have kernels and no complex arithmetic.

Start with `lower` and the table of decompositions below. Each entry builds one op from simpler
ones. `complex_to_real.py` then splits complex tensors into real ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from eqsat.codegen.lowering import dots, fourier, matrices, parallel_forms, special_cases, windows
from eqsat.codegen.lowering.channels_last import with_channels_last
from eqsat.codegen.lowering.complex_to_real import without_complex
from eqsat.codegen.lowering.convolution import convolution
from eqsat.codegen.lowering.transposed_convolution import in_phases
from eqsat.ir.builder import Builder
from eqsat.ir.building.matrices.unused_vectors import without_unused_vectors
from eqsat.ir.building.random_bits import random_bits
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import LINEAR_ALGEBRA
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, TensorType, any_rank

# A decomposition takes operands by position and attributes by name. It returns None to keep the op.
Decomposition = Callable[..., Tensor | Sequence[Tensor] | None]

_DECOMPOSITIONS: dict[str, Decomposition] = {
    "barrier": lambda *operands: operands,
    "convolution": lambda *xs, **attrs: in_phases(*xs, **attrs) or convolution(*xs, **attrs),
    "dot": dots.dot,
    "dynamic_update_slice": parallel_forms.dynamic_update_slice,
    "fft": fourier.fft,
    "random_bits": random_bits,
    "reduce": parallel_forms.reduce,
    "reduce_window": windows.reduce_window,
    "reduce_window_with": windows.reduce_window_with,
    "reinterpret": special_cases.reinterpret,
    "scatter": parallel_forms.scatter,
    "select_and_scatter": windows.select_and_scatter,
    "sort": parallel_forms.sort,
    "top_k": special_cases.top_k,
    **{op: partial(matrices.decompose, op) for op in LINEAR_ALGEBRA},
}


@any_rank()
def lower(region: Region) -> Region:
    """`region` in core ops, with the same signature, after CSE and dead-code elimination."""
    return _without_nested_redundancy(without_complex(_decomposed(without_redundancy(region))))


def _map_inner_regions(change: Callable[[Region], Region], region: Region) -> Region:
    if not any(region.inner_regions()):
        return region
    nodes = tuple(node.with_regions(map(change, node.attrs.regions)) for node in region.nodes)
    return replace(region, nodes=nodes)


def _without_nested_redundancy(region: Region) -> Region:
    return without_redundancy(_map_inner_regions(_without_nested_redundancy, region))


def _decomposed(region: Region) -> Region:
    """Decomposes to a fixed point, since a decomposition may use an op that has one itself."""
    region = with_channels_last(without_unused_vectors(region))
    while any(node.op in _DECOMPOSITIONS for node in region.nodes):
        region, has_changed = _decomposed_once(region)
        if not has_changed:
            break
    return _map_inner_regions(_decomposed, region)


def _decomposed_once(region: Region) -> tuple[Region, bool]:
    builder, has_changed = Builder(region.parameters), False

    def decomposed(_: int, node: Node, operands: Ints) -> int | list[int]:
        nonlocal has_changed
        decompose = _DECOMPOSITIONS.get(node.op)
        tensors = (Tensor(builder, x) for x in operands)
        made = decompose(*tensors, **node.attrs) if decompose else None
        if made is None:
            results = list(builder.results(builder.copy(node, operands)))
        else:
            results = [made.value] if isinstance(made, Tensor) else [x.value for x in made]
            has_changed = True
        return results[0] if isinstance(node.type, TensorType) else results

    return builder.finish(map_nodes(region, range(len(region.parameters)), decomposed)), has_changed
