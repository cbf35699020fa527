"""Copies transforms between tensors and scratch memory, where each lies in one vector lane."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from eqsat.codegen.kernels.fourier.passes import Elements, place_of, shared
from eqsat.codegen.llvm.assembler import Function
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.machine import CACHE_LINE, FFT_GROUP_BYTES, FFT_ROW_BYTES
from eqsat.codegen.nests.formula import Formula, Load
from eqsat.codegen.nests.frame import Frame, Job, Point
from eqsat.codegen.nests.index import Index, Var
from eqsat.codegen.nests.loops import Loop, axis_variables, ceil_div
from eqsat.codegen.nests.transposition import transposed
from eqsat.ir.types import DType, parts_of

_ROWS_AHEAD = 8  # the distance of prefetches


class Group(NamedTuple):
    """Adjacent vectors of the batch, which are copied together so as to use whole cache lines."""

    outer: Value
    first: Value
    size: Value


class Transfers:
    """The last vector of a batch overlaps the one before it, so no lane may depend on another."""

    def __init__(self, job: Job, frame: Frame, places: Pointer) -> None:
        self._frame, self._places, self._options = frame, places, job.root.attrs["options"]
        parts = job.root.operands[:-2]
        type, length = job.region.nodes[parts[0]].tensor, self._options["length"]
        self._axes = outer, along, batch = axis_variables("i", type.shape)
        self._element = Formula(job.region, job.kernel)
        for part in parts:
            self._element.add_result(part, tuple(map(Index.of, self._axes)))
        self._loads = [step for step in self._element.steps if isinstance(step, Load)]
        self._dtype, outputs = type.dtype, parts_of(job.root.type)
        self.results = sum(each.size for each in outputs) // (2 * outer.extent * batch.extent)
        self.lanes = min(frame.target.lanes(type.dtype), 1 << batch.extent.bit_length() - 1)
        self._reads_rows = self._gathers(along) < self._gathers(batch) and self.lanes > 1
        self._vectors = ceil_div(batch.extent, self.lanes)
        # A convolution's second transform lies after its first.
        self._last = 2 * self.lanes * length * job.root.attrs["routine"].endswith("CHIRP")
        # With room for whole tiles, and a line that staggers the blocks over the cache's sets.
        self._block = self._last + 2 * self.lanes * (length + self.lanes)
        self._block += CACHE_LINE // type.dtype.bytes
        most = min(
            FFT_ROW_BYTES // (self.lanes * type.dtype.bytes),
            FFT_GROUP_BYTES // (self._block * type.dtype.bytes),
            outer.extent * self._vectors // job.tasks,
            self._vectors,
        )
        self._group = 1 if self._reads_rows and self._options["writes_rows"] else max(1, most)
        self.groups = outer.extent * ceil_div(self._vectors, self._group)
        self.scratch_bytes = self._group * self._block * type.dtype.bytes

    def _gathers(self, axis: Var) -> int:
        """How many loads would go lane by lane, if the lanes ran along `axis`."""
        return sum(load.index.stride(axis) not in (-1, 0, 1, 2) for load in self._loads)

    def group(self, number: Value) -> Group:
        in_batch = ceil_div(self._vectors, self._group)
        first = number % in_batch * self._group
        size = (first.like(self._vectors) - first).intrinsic("umin", self._group)
        return Group(number // in_batch, first, size)

    def each_vector(self, group: Group) -> Iterator[tuple[Pointer, Value]]:
        """Yields a vector's block of scratch memory, and its first place in the batch."""
        last = self._axes[2].extent - self.lanes
        with self._frame.loop(0, group.size if self._group > 1 else 1) as vector:
            start = ((group.first + vector) * self.lanes).intrinsic("umin", last)
            yield self._frame.scratch.to(self._dtype) + vector * self._block, start

    def read(self, group: Group) -> None:
        """Part p of element j becomes vector j * parts + p, so that two reals make one element."""
        frame, lanes, (outer, along, batch) = self._frame, self.lanes, self._axes
        parts = len(self._element.results)
        corner = Point().at(outer, frame.counter(group.outer, outer.extent))

        def copy(point: Point, data: Pointer, place: Value) -> None:
            for part, value in enumerate(frame.evaluate(self._element, point)):
                (data + (place * parts + part) * lanes).store(value.splat(point.lanes))

        if not self._reads_rows:
            with frame.loop(0, along.extent) as j:
                row = corner.at(along, frame.counter(j, along.extent))
                for data, start in self.each_vector(group):
                    point = row.at(batch, frame.counter(start, batch.extent - lanes + 1), lanes)
                    self._prefetch_columns(point)
                    copy(point, data, j)
            return
        for data, start in self.each_vector(group):
            with frame.loop(0, lanes) as lane:
                row = corner.at(batch, frame.counter(start + lane, batch.extent))
                for tile, width in Loop(along, lanes).each(frame):
                    copy(
                        row.at(along, tile * lanes, width), data, frame.offset(tile * lanes) + lane
                    )
            name = _transpose_tiles(frame.assembly, self._dtype, lanes, parts)
            frame.call(name, [data, frame.index(ceil_div(along.extent, lanes))])

    def _prefetch_columns(self, point: Point) -> None:
        """The processor's own prefetcher does not follow short runs in rows that are far apart."""
        _, along, batch = self._axes
        for load in self._loads:
            step, width = load.index.stride(along), load.index.stride(batch)
            if step and width in (1, 2) and load.index.constant % width == 0:
                index = load.index.substitute(point.pinned(point.lane, Index()).binding)
                ahead = self._frame.offset(index) + _ROWS_AHEAD * step
                (self._frame.inputs[load.input] + ahead).prefetch(self.lanes * width)

    def write(self, group: Group) -> None:
        """One result has the parts interleaved, and two have one each."""
        frame, lanes, batch = self._frame, self.lanes, self._axes[2].extent
        scale, width = self._options["scale"], 3 - len(frame.outputs)
        outputs = [p + group.outer * (self.results * batch * width) for p in frame.outputs]
        if self._options["writes_rows"]:
            name = _write_rows(frame.assembly, self._dtype, lanes, self.results, width, scale)
            for data, start in self.each_vector(group):
                for part, output in enumerate(outputs):
                    row = output + start * (self.results * width)
                    frame.call(name, [row, data + (self._last + part * lanes), self._places])
            return
        with frame.loop(0, self.results) as k:
            place = place_of(self._places, k)
            for data, start in self.each_vector(group):
                element = (Elements(data + self._last, lanes) + place).get()
                x, y = (_scaled(part, scale) for part in element.parts)
                vectors = [x.interleaved(y)] if width == 2 else [x, y]
                for output, vector in zip(outputs, vectors, strict=True):
                    target = output + (k * batch + start) * width
                    (target + _ROWS_AHEAD * batch * width).prefetch(vector.lanes)
                    target.store(vector)


def _scaled(x: Value, scale: float) -> Value:
    return x if scale == 1 else x * scale


@shared
def _transpose_tiles(f: Function, dtype: DType, lanes: int, parts: int) -> None:
    data, tiles = f.pointer_parameter(dtype), f.index_parameter()
    with f.loop(0, tiles) as tile, f.loop(0, parts) as part:
        first = data + (tile * (lanes * parts) + part) * lanes
        rows = [first + row * parts * lanes for row in range(lanes)]
        for row, vector in zip(rows, transposed([row.load(lanes) for row in rows]), strict=True):
            row.store(vector)


@shared
def _write_rows(
    f: Function, dtype: DType, lanes: int, length: int, width: int, scale: float
) -> None:
    """Writes each lane as a row, with the first `width` parts of each element."""
    output, data = f.pointer_parameter(dtype), f.pointer_parameter(dtype)
    places, row_length = f.pointer_parameter(DType.ui32), length * width

    def write_tile(start: Value, count: int) -> None:
        sources = []
        for i in range(0, count, min(width, lanes)):
            element = data + place_of(places, (start + i) // width) * (2 * lanes)
            parts = [start % width] if lanes == 1 else range(width)
            sources += [element + part * lanes for part in parts]
        columns = [_scaled(source.load(lanes), scale) for source in sources]
        for lane, row in enumerate(transposed(columns + columns[:1] * (lanes - count))):
            (output + start + lane * row_length).store(
                row.shuffle(range(count)) if count < lanes else row
            )

    if row_length < lanes:
        write_tile(f.index(0), row_length)
        return
    with f.loop(0, ceil_div(row_length, lanes)) as tile:
        write_tile((tile * lanes).intrinsic("umin", row_length - lanes), lanes)
