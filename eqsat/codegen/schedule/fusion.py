"""Fusion: decides which values are stored and which are computed inside their reader's loops.

The plan is a pure function of a region, and serves both the code generator and the cost model.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from eqsat.codegen.machine import GEMM_INTEGERS
from eqsat.ir.axes import squeezed
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import DType, Ints, Type, as_tensor, parts_of

CONTRACTIONS = ("dot", "reduce")
POINTWISE = ELEMENTWISE | {"complex_function"}
# Each has loop nests of its own, into which only its operands are fused. A pad or a concatenation
# may also be fused into its readers.
STANDALONE = frozenset(
    [
        "pad",
        "concatenate",
        "dynamic_update_slice",
        "scatter_with",
        "reduce_with",
        "cumulate",
        "sort",
        "long_sort",
        "top_k",
        "fourier",
        "small_matrices",
        "lapack",
    ]
)
_VIEWS = VIEWS | {"windows", "dynamic_slice"}
_COMPUTED = POINTWISE | STANDALONE | _VIEWS | {*CONTRACTIONS, "iota", "gather"}

# Bounds the recursion over a kernel, the size of its loop body, and its nesting of div and mod.
_MAX_DEPTH = 64
_RESHAPE_DEPTH = 16
_MOST_FUSED = 512  # for a wide tree of ops, over which LLVM would take more than linear time
_LONG_OP = 8  # what an op of many instructions, such as sin, counts towards _MOST_FUSED
_SCALAR_OPS = ("divide", "remainder", "power")  # on integers, these are scalarized
_CHEAP_OPS = frozenset(
    ["add", "subtract", "multiply", "compare", "select", "convert", "and", "or", "not"]
)
_MOST_REPEATED_OPS = 8
_MOST_RECOMPUTATIONS = 3
_MOST_FUSED_PIECES = 4
_MOST_GUARDED_READS = 18


@dataclass
class Kernel:
    """One loop nest, which stores `root`.

    Its anchor, if it has one, is the dot or reduce that shapes the loops. The ops between the
    anchor and the root are elementwise or reshapes, and run on each element as it is finished. The
    root of a GEMM may also be a pad, so that one convolution writes the padded image of the next.
    """

    root: int
    anchor: int | None = None
    fused: list[int] = field(default_factory=list)  # every node that it computes, the last first
    inputs: list[int] = field(default_factory=list)  # the stored values that it reads

    @cached_property
    def _stored(self) -> frozenset[int]:
        return frozenset(self.inputs)

    def part(self, region: Region, values: Iterable[int]) -> Kernel:
        """This kernel with only the inputs that `values` depend on."""
        stored, seen, pending = self._stored, dict[int, None](), list(values)
        while pending:
            if (value := pending.pop()) not in seen:
                seen[value] = None
                pending += () if value in stored else region.nodes[value].operands
        return replace(self, inputs=[value for value in seen if value in stored])


class _Access(NamedTuple):
    """How a kernel reaches a value. Reads with the same path see the same element."""

    kernel: int
    path: tuple[tuple[int, int], ...] = ()
    repeats: bool = False  # an element may be read many times
    in_step: bool = True  # element i is read for element i of the root
    in_dot: bool = False
    in_margins: bool = False  # in step but for a pad, as the root, into whose middle it goes


def plan_kernels(region: Region) -> dict[int, Kernel]:
    """The kernels by root. Other stored values are parameters, constants and control flow.

    One backward pass records how each kernel accesses each value. A value fuses into its readers,
    unless it is a result, an operand of control flow or a STANDALONE op, or fusing would repeat
    work: it has several accesses, or one that rereads elements, as a broadcast does. Views and a
    few cheap values are recomputed all the same. A dot or reduce fuses only as the one anchor of
    a kernel. The depth and size of a kernel are bounded. A value that does not fuse is stored,
    as the root of a new kernel.

    Example: the five ops of a softmax over rows become four kernels.

        m = reduce_max(x)    stored, since a broadcast rereads it
        d = x - m            fused into e, with the broadcast of m
        e = exp(d)           stored, since both s and y read it
        s = reduce_sum(e)    stored, like m
        y = e / s            stored, as the result

    bands.py then tiles the four together, so that m, e and s stay in cache.
    """
    kernels: dict[int, Kernel] = {}
    accesses: list[dict[_Access, int]] = [{} for _ in region.nodes]  # each with its depth
    stored = set(region.results)
    users = Counter(operand for node in region.nodes for operand in set(node.operands))
    generated, light = _generated_values(region), _light_values(region, users)
    sizes = Counter[Ints]()
    materialized = _materialized_values(region, users)
    for value in reversed(range(len(region.nodes))):
        node, reads = region.nodes[value], accesses[value]
        if not is_computed(node):
            stored.update(node.operands)
        if not (reads or value in stored):
            continue
        computed = is_computed(node)
        if node.op in ("pad", "concatenate"):
            fusible = _fuses_under_guards(node, reads, materialized)
        else:
            fusible = computed and _fuses(node, reads, kernels, value in generated, value in light)
            if node.op in CONTRACTIONS and fusible and any(each.in_margins for each in reads):
                fusible = gemm_shape(node, region.operand_types(node)) is not None
        if fusible and node.operands and node.op not in _VIEWS and value not in generated:
            fusible = _has_room(region, node, reads, sizes)
        # A splat that one reader needs in memory is still free to the others.
        keeps_fusing = fusible and (value not in stored or not node.operands)
        for root in sorted({access.kernel for access in reads}):
            (kernels[root].fused if keeps_fusing else kernels[root].inputs).append(value)
        if computed and (value in stored or not fusible):
            kernels[value] = Kernel(value, fused=[value])
            reads = {_Access(value): 0}
        elif not computed:
            continue
        for access, depth in reads.items():
            if node.op in CONTRACTIONS:
                kernels[access.kernel].anchor = value
            for position, operand in enumerate(node.operands):
                onward, steps = _operand_access(region, value, position, access)
                accesses[operand][onward] = max(accesses[operand].get(onward, 0), depth + steps)
    return kernels


def is_computed(node: Node) -> bool:
    """Whether a kernel computes `node`, unlike parameters, stored constants and control flow."""
    if node.op == "constant":
        return bool(node.attrs["value"].is_splat)
    return node.op in _COMPUTED


def only_frames(pad: Node) -> bool:
    """Whether a pad keeps its operand whole and in one piece."""
    return not any(pad.attrs["interior"]) and min(0, *pad.attrs["low"], *pad.attrs["high"], 0) == 0


def updated_operands(node: Node) -> int:
    """How many leading operands `node` returns updated, and so may overwrite in place."""
    if node.op == "lapack":
        return int(node.attrs["updated"])
    return len(parts_of(node.type)) if node.op in ("dynamic_update_slice", "scatter_with") else 0


def _generated_values(region: Region) -> Mapping[int, int]:
    """Values that take a few cheap ops and no loads, such as a causal mask, with op counts."""
    ops: dict[int, int] = {}
    for value, node in enumerate(region.nodes):
        cheap = node.op in _CHEAP_OPS or node.op in VIEWS or not node.operands
        if cheap and is_computed(node) and all(operand in ops for operand in node.operands):
            total = (node.op in _CHEAP_OPS) + sum(ops[operand] for operand in node.operands)
            if total <= _MOST_REPEATED_OPS:
                ops[value] = total
    return ops


def _light_values(region: Region, users: Counter[int]) -> set[int]:
    """Values, such as x - mean(x), that take no more memory traffic to recompute than to load."""
    nodes = region.nodes

    def is_small(node: Node) -> bool:
        if node.op == "broadcast":
            return nodes[node.operands[0]].tensor.size < node.tensor.size
        return not node.operands and is_computed(node)

    def is_light(node: Node) -> bool:
        match [operand for operand in set(node.operands) if not is_small(nodes[operand])]:
            case [large]:
                in_memory = users[large] > 1 or not is_computed(nodes[large])
                return in_memory and nodes[large].tensor.bytes <= node.tensor.bytes
        return False

    return {value for value, node in enumerate(nodes) if node.op in _CHEAP_OPS and is_light(node)}


def _materialized_values(region: Region, users: Counter[int]) -> set[int]:
    """Values that will be in memory anyway, and views of those."""
    values = set[int]()
    for value, node in enumerate(region.nodes):
        if node.op in VIEWS:
            is_materialized = node.operands[0] in values
        else:
            is_materialized = (
                not (is_computed(node) and node.operands)
                or node.op in STANDALONE
                or users[value] > 1
            )
        if is_materialized:
            values.add(value)
    return values


def _fuses_under_guards(node: Node, reads: Mapping[_Access, int], materialized: set[int]) -> bool:
    """Whether to fuse a pad or concatenation, which evaluates all operands and then selects."""
    if not reads or max(reads.values()) >= _MAX_DEPTH or any(each.in_dot for each in reads):
        return False
    if any(node.attrs.get("interior", ())) or len(node.operands) > _MOST_FUSED_PIECES:
        return False
    if node.op == "pad" and len(reads) == 1 and not any(each.repeats for each in reads):
        return True
    return len(reads) * len(node.operands) <= _MOST_GUARDED_READS and materialized.issuperset(
        node.operands
    )


def _fuses(
    node: Node,
    reads: Mapping[_Access, int],
    kernels: Mapping[int, Kernel],
    generated: bool,
    light: bool,
) -> bool:
    """Whether to compute `node` inside every kernel that reads it."""
    if not node.operands:
        return True
    if node.op in STANDALONE or not reads or max(reads.values()) >= _MAX_DEPTH:
        return False
    if node.op in _VIEWS or generated:
        return True
    access, *others = reads
    if node.op in CONTRACTIONS:
        return not others and access.in_step and kernels[access.kernel].anchor is None
    most = _MOST_RECOMPUTATIONS if light else 1
    return len(reads) <= most and not any(each.repeats for each in reads)


def _has_room(region: Region, node: Node, reads: Iterable[_Access], sizes: Counter[Ints]) -> bool:
    """Charges `node` to each loop nest that reads it, and says whether all stay small enough.

    A concatenation has a nest for each operand.
    """
    is_long = node.op not in _CHEAP_OPS if node.tensor.dtype.is_float else node.op in _SCALAR_OPS
    has_room = True
    for access in reads:
        is_pieced = region.nodes[access.kernel].op == "concatenate"
        nest = access.path[0] if is_pieced else (access.kernel,)
        sizes[nest] += _LONG_OP if is_long else 1
        has_room &= sizes[nest] <= _MOST_FUSED
    return has_room


def _operand_access(
    region: Region, value: int, position: int, access: _Access
) -> tuple[_Access, int]:
    """The access to an operand of `value`, and the depth that it adds."""
    node = region.nodes[value]
    if node.op in POINTWISE:
        return access, 1
    operand = region.nodes[node.operands[position]].tensor
    match node.op:
        case "broadcast" | "windows":
            repeats = node.tensor.size > operand.size
        case "concatenate" | "sort" | "top_k":
            repeats = False
        case "scatter_with":
            repeats = position == len(node.operands) // 2
        case op:  # scalars beside the main operands are read for each element
            repeats = op in ("dot", "gather") or (position > 0 and not operand.rank)
    is_framed = node.op == "pad" and (access.kernel, position) == (value, 0) and only_frames(node)
    onward = _Access(
        access.kernel,
        (*access.path, (value, position)),
        access.repeats or repeats,
        access.in_step and (node.op == "reshape" or is_framed),
        access.in_dot or node.op == "dot",
        access.in_margins or is_framed,
    )
    regroups = node.op == "reshape" and squeezed(node.tensor.shape) != squeezed(operand.shape)
    regroups |= node.op == "gather"  # nests one index in another, as a reshape's div does
    return onward, _RESHAPE_DEPTH if regroups else 1


def gemm_shape(node: Node, operand_types: Sequence[Type]) -> DotShape | None:
    """The shape of a dot that runs as a GEMM, or None. Any other dot runs as a reduction."""
    if node.op != "dot":
        return None
    (lhs, rhs), dtype = map(as_tensor, operand_types), node.tensor.dtype
    is_paired = dtype is DType.i32 and lhs.dtype in GEMM_INTEGERS and rhs.dtype in GEMM_INTEGERS
    if not (dtype.is_float or is_paired):
        return None
    shape = DotShape.of(lhs, rhs, node.attrs)
    _, m, n, k = shape.sizes
    if is_paired and k % 2:
        return None
    if m >= 4:  # there is enough reuse to pay for packing
        return shape if n >= 8 and k >= 4 and m * n * k >= 4096 else None
    # A large matrix whose rows lie in memory as they are can be streamed.
    is_plain = (
        8 <= rhs.dtype.bits <= dtype.bits
        and rhs.rank - 1 not in node.attrs["batch"][1] + node.attrs["contract"][1]
    )
    return shape if m and is_plain and n >= 256 and k >= 32 and rhs.shape[-1] > 1 else None
