"""Loops and branches. Outside a trace they are plain Python, so a function runs either way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, is_weak
from eqsat.frontends.tracer.core.dispatch import as_errors
from eqsat.frontends.tracer.core.operands import check_plain, element_type, tensor
from eqsat.frontends.tracer.core.scope import TraceScope, current, is_tracing
from eqsat.frontends.tracer.following.calls import followed
from eqsat.frontends.tracer.numpy.masks import UNKNOWN_SIZE, Picked
from eqsat.frontends.tracer.trees import leaves, leaves_as, rebuilt
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region
from eqsat.ir.types import TensorType

Function = Callable[..., Any]


@dataclass(frozen=True)
class Slot:
    """The type of a value that enters or leaves a region."""

    type: TensorType
    is_weak: bool
    is_array: bool = field(default=False, compare=False)

    @staticmethod
    def of(x: Any) -> Slot:
        if not isinstance(x, Traced) and isinstance(x, int | float | complex):
            return Slot(TensorType((), element_type(np.asarray(x).dtype)), is_weak(x))
        if isinstance(x, Picked):
            raise Error(UNKNOWN_SIZE)
        if not (hasattr(x, "shape") and isinstance(getattr(x, "dtype", None), np.dtype)):
            raise Error(f"expected an array or a number, got {type(x).__name__}")
        check_plain(x)
        kind = TensorType(tuple(x.shape), element_type(x.dtype))
        return Slot(kind, is_weak(x), not isinstance(x, np.generic) and not is_weak(x))

    def stand_in(self, value: Tensor) -> Traced:
        return Traced(value, self.is_weak, self.is_array)

    def holding(self, x: Any) -> Tensor:
        with as_errors(f"a value for {self}"):
            return tensor(x, self.type.dtype.numpy)

    def joined(self, other: Slot, mismatch: str) -> Slot:
        """One that holds both. Only a Python number may change its type for that."""
        slots = self, other
        zeros = (np.zeros((), s.type.dtype.numpy) for s in slots)
        kinds = (zero.item() if s.is_weak else zero for s, zero in zip(slots, zeros, strict=True))
        dtype = element_type(np.result_type(*kinds))
        if self.type.shape != other.type.shape or any(
            not slot.is_weak and slot.type.dtype is not dtype for slot in slots
        ):
            raise Error(f"{mismatch}: {self} and {other}; use .astype or np.broadcast_to")
        is_array = self.is_array and other.is_array
        return Slot(self.type.with_dtype(dtype), self.is_weak and other.is_weak, is_array)

    def __str__(self) -> str:
        return f"{self.type.dtype.numpy} of shape {self.type.shape}"


def stand_ins(model: Any, slots: Sequence[Slot], values: Sequence[Tensor]) -> Any:
    return rebuilt(model, (slot.stand_in(x) for slot, x in zip(slots, values, strict=True)))


def _copied(tree: Any) -> Any:
    """A body may change what it is given, and nobody else sees that."""
    return rebuilt(tree, (x if is_weak(x) else _copy(x) for x in leaves(tree)))


def _copy(x: Any) -> Any:
    if is_tracing():
        return Slot.of(x).stand_in(tensor(x))
    return x.copy() if isinstance(x, np.ndarray) else x


def _predicate(x: Any) -> Tensor:
    if Slot.of(x).type.size != 1:
        raise Error(
            f"a condition must be one value, got {Slot.of(x)}; use .any(), .all() or np.where"
        )
    return tensor(x, bool).reshape()


def _results(
    op: str, operands: Sequence[Tensor], *bodies: tuple[TraceScope, Sequence[Tensor]]
) -> list[Tensor]:
    values = dict.fromkeys(value for scope, _ in bodies for value in scope.captures)
    captured = operands[0].siblings(values)
    regions: tuple[Region, ...] = tuple(scope.finish(ends, captured) for scope, ends in bodies)
    return operands[0].results(op, *operands[1:], *captured, regions=regions)


def while_loop(condition: Function, body: Function, state: Any) -> Any:
    if not is_tracing():
        while condition(state):
            state = body(_copied(state))
        return _copied(state)
    condition, body = followed(condition), followed(body)
    mismatch = "a loop's body must return what it takes"
    slots = [Slot.of(x) for x in leaves(state)]
    if not slots:
        raise Error("a loop's state needs at least one array or number")
    while True:  # again if a Python number takes on the type that the body gives it
        with TraceScope((slot.type for slot in slots), current()).entered() as step:
            after = leaves_as(state, body(stand_ins(state, slots, step.parameters)), mismatch)
            joined = [a.joined(Slot.of(x), mismatch) for a, x in zip(slots, after, strict=True)]
            if joined == slots:
                ends = list(map(Slot.holding, slots, after))
                break
        slots = joined
    with TraceScope((slot.type for slot in slots), current()).entered() as test:
        goes_on = _predicate(condition(stand_ins(state, slots, test.parameters)))
    starts = list(map(Slot.holding, slots, leaves(state)))
    return stand_ins(state, slots, _results("while", starts, (test, [goes_on]), (step, ends)))


def fori_loop(start: Any, stop: Any, body: Function, state: Any) -> Any:
    for bound in (start, stop):
        slot = Slot.of(bound)
        if slot.type.shape or slot.type.dtype.numpy.kind not in "iu":
            raise Error(f"the bounds of a loop must be integers, got {slot}")
    body = followed(body)
    first = Traced(tensor(start, np.int64), is_weak=True) if is_tracing() else int(start)
    return while_loop(
        lambda both: both[0] < stop, lambda both: (both[0] + 1, body(*both)), (first, state)
    )[1]


def cond(predicate: Any, on_true: Function, on_false: Function, *operands: Any) -> Any:
    on_true, on_false = followed(on_true), followed(on_false)
    if not isinstance(predicate, Traced):
        return _copied((on_true if predicate else on_false)(*_copied(operands)))
    mismatch = "both branches must return the same types"
    with TraceScope((), current()).entered() as first:
        model = on_true(*_copied(operands))
    with TraceScope((), current()).entered() as second:
        others = leaves_as(model, on_false(*_copied(operands)), mismatch)
    pairs = zip(leaves(model), others, strict=True)
    slots = [Slot.of(x).joined(Slot.of(y), mismatch) for x, y in pairs]
    bodies = []
    for scope, results in ((first, leaves(model)), (second, others)):
        with scope.entered():
            bodies.append((scope, list(map(Slot.holding, slots, results))))
    return stand_ins(model, slots, _results("if", [_predicate(predicate)], *bodies))
