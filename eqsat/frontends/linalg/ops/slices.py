"""The ops of the tensor dialect that read or replace part of a tensor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from eqsat.errors import Error, count
from eqsat.frontends.linalg.nests.bodies import INDEX
from eqsat.frontends.linalg.nests.structured import describe
from eqsat.ir.axes import squeezed
from eqsat.ir.building.slicing import sliced, updated
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import Ints
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read

Entry: TypeAlias = int | Tensor
_OPERAND = str(-(2**63))  # how a generic form says that an entry is the next operand


def first_operands(site: OpContext, number: int) -> list[Tensor]:
    return site.tensors(max(number, len(site.operands)))[:number]


def written_shape(site: OpContext) -> tuple[int | None, ...]:
    if (shape := site.written_result.shape) is None:
        raise Error(f"the result must have a rank, not {site.written_result}")
    return shape


def take_lists(site: OpContext, first: int, *names: str) -> list[list[Entry]]:
    """Lists of numbers, among which stand the operands from `first` on."""
    site.take("operandSegmentSizes", default=None)
    lists = [
        given if isinstance(given, list) else re.findall(r"(?<![\w-])-?\d+", str(given))
        for given in map(site.take, names)
    ]

    def is_operand(entry: object) -> bool:
        return entry == _OPERAND or str(entry).startswith("%")

    operands = iter(site.tensors(first + sum(sum(map(is_operand, x)) for x in lists))[first:])
    return [[next(operands) if is_operand(x) else read.integer(x) for x in each] for each in lists]


def size_of(site: OpContext, entry: Entry) -> int:
    return entry if isinstance(entry, int) else site.sizes(_index(entry).value)[0]


def _index(x: Tensor) -> Tensor:
    if x.type != INDEX:
        raise Error(f"expected an index, got {x.type}")
    return x


@dataclass(frozen=True)
class _Box:
    """Part of `whole`. Offsets that only the run knows are clamped."""

    whole: Tensor
    offsets: Sequence[Entry]
    sizes: Ints
    strides: Ints

    @staticmethod
    def of(site: OpContext, operand: int, *lists: Sequence[Entry]) -> _Box:
        whole = Tensor(site.builder, site.operands[operand])
        if any(len(each) != len(whole.shape) for each in lists):
            raise Error(f"needs {count(len(whole.shape), 'position')} in {describe(site, operand)}")
        offsets = [
            size_of(site, x) if isinstance(x, int) or site.known_integers(_index(x).value) else x
            for x in lists[0]
        ]
        sizes, strides = (tuple(size_of(site, entry) for entry in each) for each in lists[1:])
        if min(sizes, default=0) < 0 or min(strides, default=1) < 1:
            raise Error(f"sizes {list(sizes)} and strides {list(strides)} must be positive")
        box = _Box(whole, offsets, sizes, strides)
        for axis, (offset, span) in enumerate(zip(offsets, box.spans, strict=True)):
            start = offset if isinstance(offset, int) else 0
            if all(sizes) and not 0 <= start <= whole.shape[axis] - span:
                where = f"axis {axis} of {describe(site, operand)}"
                raise Error(f"positions {start} to {start + span - 1} are outside {where}")
        return box

    @property
    def spans(self) -> Ints:
        return tuple(map(dilated, self.sizes, self.strides))

    @property
    def starts(self) -> list[Tensor]:
        constant = self.whole.full
        return [constant(x, (), INDEX.dtype) if isinstance(x, int) else x for x in self.offsets]

    def read(self) -> Tensor:
        if not all(self.sizes):
            return self.whole.full(0, self.sizes)
        x, starts = self.whole, [x for x in self.offsets if isinstance(x, int)]
        if len(starts) < len(self.offsets):
            x, starts = x.op("dynamic_slice", *self.starts, sizes=self.spans), [0] * len(self.sizes)
        axes = zip(starts, self.spans, self.strides, strict=True)
        return sliced(x, [range(start, start + span, stride) for start, span, stride in axes])

    def replaced(self, update: Tensor) -> Tensor:
        if not all(self.sizes):
            return self.whole
        return updated(self.whole, update.reshape(*self.sizes), self.starts, self.strides)


def _element(site: OpContext, operand: int) -> _Box:
    first_operands(site, operand + 1)
    indices = site.tensors(len(site.operands))[operand + 1 :]
    return _Box.of(site, operand, indices, [1] * len(indices), [1] * len(indices))


def _extract(site: OpContext) -> int:
    return _element(site, 0).read().reshape().value


def _insert(site: OpContext) -> int:
    return _element(site, 1).replaced(Tensor(site.builder, site.operands[0])).value


def _extract_slice(site: OpContext) -> int:
    lists = take_lists(site, 1, "static_offsets", "static_sizes", "static_strides")
    x = _Box.of(site, 0, *lists).read()
    # The result may leave out axes whose size is written as 1.
    wanted = list(written_shape(site))
    shape: list[int] = []
    for entry, size in zip(lists[1], x.shape, strict=True):
        if entry != 1 or wanted[:1] == [1] or len(wanted) + len(shape) == len(x.shape):
            shape.append(size)
            wanted = wanted[1:]
    return x.reshape(*shape).value


def _insert_slice(site: OpContext) -> int:
    lists = take_lists(site, 2, "static_offsets", "static_sizes", "static_strides")
    box, (update,) = _Box.of(site, 1, *lists), first_operands(site, 1)
    if squeezed(update.shape) != squeezed(box.sizes):
        part = f"a slice of sizes {list(box.sizes)} of {describe(site, 1)}"
        raise Error(f"{describe(site, 0)} does not fit {part}")
    return box.replaced(update).value


READERS: dict[str, Reader] = {
    "tensor.extract": _extract,
    "tensor.insert": _insert,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
}
