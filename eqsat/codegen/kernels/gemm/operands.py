"""The formulas of a GEMM's operands, in the words that its microkernel multiplies.

A word is a float, or for integers several terms of the sum side by side in an i32: four bytes if
the processor has a dot of bytes, and else two of 16 bits. So an integer GEMM is one of a quarter or
half of the depth, whose multiply-add takes a word's terms at once. AVX2's dot of bytes saturates,
so it serves only dots that packing.py has marked as having small weights.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy

from eqsat.codegen.nests.formula import Compute, Formula, Load, Position
from eqsat.codegen.nests.frame import Job
from eqsat.codegen.nests.index import Index
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

_BYTE_PAIRS = {DType.i8: DType.i16, DType.ui8: DType.ui16}
_SMALL_WEIGHTS = "has_small_weights"


def with_small_weights(dot: Node) -> Node:
    """Marks a dot whose right operand is i8 within ±LARGEST_SMALL_WEIGHT, for its kernel alone."""
    return Node(dot.op, dot.operands, Attrs({**dot.attrs, _SMALL_WEIGHTS: True}), dot.type)


def terms_in_word(region: Region, dot: Node, shape: DotShape, target: Target) -> int:
    if dot.tensor.dtype.is_float:
        return 1
    are_bytes = all(region.nodes[x].tensor.dtype.bytes == 1 for x in dot.operands)
    has_dot = target.has_dot_of_bytes or _SMALL_WEIGHTS in dot.attrs
    return 4 if are_bytes and has_dot and shape.sizes[3] % 4 == 0 else 2


def operand_words(
    job: Job,
    value: int,
    position: Callable[[Index], Position],
    terms: Sequence[Index],
    dtype: DType,
) -> Formula:
    """The formula of the word with these terms of the sum. `position` says where a term is."""
    formula = Formula(job.region, job.kernel)
    if dtype.is_float:
        formula.add_result(value, position(terms[0]), dtype)
        return formula
    for term in terms:
        formula.add_result(value, position(term))
    first, count = formula.steps[0], len(terms)
    if (
        isinstance(first, Load)
        and first.index % count == Index()
        and formula.steps == [Load(first.input, first.index + n, first.dtype) for n in range(count)]
    ):
        is_whole = count * first.dtype.bytes == dtype.bytes
        stored = dtype if is_whole else _BYTE_PAIRS[first.dtype]
        formula.steps = [Load(first.input, first.index // count, stored)]
        formula.steps += [] if is_whole else [Compute("widen_pair", Attrs({}), (0,), dtype)]
    else:
        formula.steps.append(Compute("word_of", Attrs({}), tuple(formula.results), dtype))
    formula.results = [len(formula.steps) - 1]
    return formula


def narrow_load(operand: Formula) -> Formula | None:
    """The load alone, if the operand is stored in narrow words that the microkernel can widen."""
    match operand.steps:
        case [Load(dtype=stored) as load, Compute(op, dtype=dtype)] if op == "widen_pair" or (
            op == "convert" and dtype.is_float and 8 <= stored.bits < dtype.bits
        ):
            alone = copy(operand)
            alone.steps, alone.results = [load], [0]
            return alone
    return None
