"""Operand samplers for linear algebra."""

from __future__ import annotations

import itertools
from contextlib import suppress
from functools import lru_cache

from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler
from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.ops import LINEAR_ALGEBRA, OPS
from eqsat.ir.types import DType, Ints, Kind, TensorType, parts_of

_INEXACT = [dtype for dtype in DType if dtype.kind in Kind.INEXACT]


def _attributes(draft: OpDraft) -> None:
    for attribute in OPS[draft.op].attributes:
        is_flag = attribute.name != "transpose"
        options = [False, True] if is_flag else ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]
        draft.attribute(attribute.name, draft.choices.one_of(options))


def _solve(draft: OpDraft) -> list[TensorType]:
    _attributes(draft)
    *batch, _, _ = shape = draft.result.shape
    side = shape[-2 if draft.attributes.get("left", True) else -1]
    a, b = draft.shaped((*batch, side, side), shape)
    return [a, TensorType((*batch, side), DType.i32), b] if draft.op == "lu_solve" else [a, b]


def _householder_product(draft: OpDraft) -> list[TensorType]:
    *batch, _, n = draft.result.shape
    return draft.shaped(
        draft.result.shape, draft.known_shape(1) or (*batch, n - draft.choices.below(n + 1))
    )


def _of_one_matrix(draft: OpDraft) -> list[TensorType]:
    """One of the matrices, with extents of the result or a new one, that give that result."""
    _attributes(draft)
    if draft.known[0]:
        return [draft.known[0]]
    result, choices, attrs = draft.result, draft.choices, OPS[draft.op].bind(draft.attributes)
    extents = tuple(dict.fromkeys([*result.shape[-2:], choices.extent()]))
    dtypes = tuple(t for t in _INEXACT if result.dtype in (t, t.real)) or (choices.dtype(_INEXACT),)
    return [choices.one_of(_fitting(draft.op, attrs, draft.part, result, extents, dtypes))]


@lru_cache(maxsize=1 << 12)
def _fitting(
    op: str, attrs: Attrs, part: int, result: TensorType, extents: Ints, dtypes: tuple[DType, ...]
) -> list[TensorType]:
    batches = dict.fromkeys(result.shape[: max(0, result.rank - own)] for own in range(3))
    fitting = []
    for batch, m, n, dtype in itertools.product(batches, extents, extents, dtypes):
        a = TensorType((*batch, m, n), dtype)
        with suppress(Error):
            if parts_of(OPS[op].result_type([a], attrs))[part] == result:
                fitting.append(a)
    return fitting


SAMPLERS: dict[str, OperandSampler] = {
    **{op: _of_one_matrix for op in LINEAR_ALGEBRA if OPS[op].arity == 1},
    **dict.fromkeys(["triangular_solve", "lu_solve", "solve"], _solve),
    "householder_product": _householder_product,
}
