"""The passes of a decimation-in-frequency FFT, in place on complex vectors in scratch memory.

Each is a function that takes its sizes at run time, so a program has one for each radix.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from eqsat.codegen.kernels.fourier.butterflies import (
    butterfly,
    plus_and_minus_i,
    plus_multiple,
    product,
)
from eqsat.codegen.kernels.small_matrices.numbers import Number
from eqsat.codegen.llvm.assembler import INDEX, Assembly, Cell, Function
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, llvm_type
from eqsat.codegen.lowering.fourier.plan import LARGEST_RADIX, LARGEST_UNROLLED_RADIX, table_entries
from eqsat.codegen.machine import FFT_BLOCK_BYTES
from eqsat.ir.types import DType, Ints


@dataclass(frozen=True)
class Elements:
    """An array of complex vectors, each a vector of real parts and one of imaginary parts."""

    start: Pointer
    lanes: int = 1

    @property
    def type(self) -> tuple[DType, int]:
        return self.start.dtype, self.lanes

    def __add__(self, index: Value | int) -> Elements:
        return Elements(self.start + index * (2 * self.lanes), self.lanes)

    def get(self) -> Number:
        return Number((self.start.load(self.lanes), (self.start + self.lanes).load(self.lanes)))

    def set(self, number: Number) -> None:
        self.start.store(number.parts[0])
        (self.start + self.lanes).store(number.parts[1])


def shared(emit: Callable[..., None]) -> Callable[..., str]:
    """Turns `emit(function, *key)` into `define(assembly, *key)`, which returns the name."""

    def define(assembly: Assembly, *key: object) -> str:
        def write() -> Function:
            emit(function := Function(assembly), *key)
            return function

        name = re.sub(r"\W", "_", "_".join(map(str, (emit.__name__, *key))))
        return assembly.define_shared(f"fourier{name}", write)

    return define


def place_of(places: Pointer, index: Value | int) -> Value:
    return (places + index).load().cast("zext", INDEX)


def decimate(
    caller: Function, data: Elements, radices: Ints, table: Pointer, is_halved: bool = False
) -> None:
    """Calls every pass. It goes depth first until a block fits the L1 cache.

    With `is_halved`, the later passes skip the upper half of the blocks that the first one leaves.
    """
    span, blocks = math.prod(radices), 1
    is_large = 2 * data.lanes * span * table.dtype.bytes > FFT_BLOCK_BYTES
    for number, radix in enumerate(radices):
        span //= radix
        if radix > LARGEST_UNROLLED_RADIX:
            name = _looped_pass(caller.assembly, *data.type)
        else:
            name = _unrolled_pass(caller.assembly, *data.type, radix, span > 1)
        caller.call(name, [data.start, table, *map(caller.index, (blocks, span, radix))])
        table += 2 * table_entries(radix, span)
        blocks *= radix // 2 + 1 if is_halved and not number else radix
        if is_large:
            with caller.loop(0, blocks) as block:
                decimate(caller, data + block * span, radices[1:], table)
            return


@shared
def _unrolled_pass(f: Function, dtype: DType, lanes: int, radix: int, has_twiddles: bool) -> None:
    data, table = Elements(f.pointer_parameter(dtype), lanes), Elements(f.pointer_parameter(dtype))
    blocks, span, _ = (f.index_parameter() for _ in range(3))

    def step(first: Elements, stride: Value | int, twiddles: Elements) -> None:
        legs = [first + stride * leg for leg in range(radix)]
        for leg, x in enumerate(butterfly([leg.get() for leg in legs])):
            legs[leg].set(product(x, (twiddles + (leg - 1)).get()) if leg and has_twiddles else x)

    with f.loop(0, blocks) as block:
        if has_twiddles:
            first = data + block * span * radix
            with f.loop(0, span) as j:
                step(first + j, span, table + j * (radix - 1))
        else:
            step(data + block * radix, 1, table)


@shared
def _looped_pass(f: Function, dtype: DType, lanes: int) -> None:
    """A pass of any odd radix, by the method of `butterfly`."""
    data, table = Elements(f.pointer_parameter(dtype), lanes), Elements(f.pointer_parameter(dtype))
    blocks, span, radix = (f.index_parameter() for _ in range(3))
    half, matrix = radix >> 1, table + span * (radix - 1)
    stack = f.allocate(f"[{2 * LARGEST_RADIX} x {llvm_type(dtype, lanes)}]")
    folded = Elements(stack.to(dtype), lanes)  # the sum and the difference of each pair
    with f.loop(0, blocks) as block, f.loop(0, span) as j:
        legs, twiddles = data + (block * span * radix + j), table + j * (radix - 1)
        first = legs.get()
        total = _Sum(first)
        with f.loop(0, half) as i:
            x, y = (legs + (i + 1) * span).get(), (legs + (radix - 1 - i) * span).get()
            (folded + i * 2).set(both := x + y)
            (folded + (i * 2 + 1)).set(x - y)
            total.set(total.get() + both)
        legs.set(total.get())
        with f.loop(0, half) as k:
            sums, row = (_Sum(first), _Sum(first.like(0))), matrix + k * half
            with f.loop(0, half) as i:
                for side, (each, factor) in enumerate(
                    zip(sums, (row + i).get().parts, strict=True)
                ):
                    each.set(plus_multiple(each.get(), (folded + i * 2 + side).get(), factor))
            results = plus_and_minus_i(sums[0].get(), sums[1].get())
            for leg, x in zip((k + 1, radix - 1 - k), results, strict=True):
                (legs + leg * span).set(product(x, (twiddles + (leg - 1)).get()))


class _Sum:
    def __init__(self, initial: Number) -> None:
        self._cells = list(map(Cell, initial.parts))

    def get(self) -> Number:
        return Number(tuple(cell.get() for cell in self._cells))

    def set(self, number: Number) -> None:
        for cell, part in zip(self._cells, number.parts, strict=True):
            cell.set(part)


def split_halves(
    caller: Function, data: Elements, length: int, weights: Pointer, places: Pointer
) -> None:
    """From the spectrum of `length` pairs of reals to the `length + 1` elements of the reals'."""
    (data + length).set(data.get())
    name = _mirror_pass(caller.assembly, *data.type, True)
    caller.call(name, [data.start, weights, caller.index(length), places])


def join_halves(caller: Function, data: Elements, length: int, weights: Pointer) -> None:
    """The inverse of `split_halves`. The imaginary parts at both ends do not count."""
    for end in (data, data + length):
        x = end.get()
        end.set(x.like(x.real))
    name = _mirror_pass(caller.assembly, *data.type, False)
    caller.call(name, [data.start, weights, caller.index(length)])


@shared
def _mirror_pass(f: Function, dtype: DType, lanes: int, is_permuted: bool) -> None:
    """Applies `half_weights` to elements k and length - k."""
    data, table = Elements(f.pointer_parameter(dtype), lanes), Elements(f.pointer_parameter(dtype))
    length = f.index_parameter()
    places = f.pointer_parameter(DType.ui32) if is_permuted else None
    with f.loop(0, (length >> 1) + 1) as k:
        low, high = (data + (place_of(places, i) if places else i) for i in (k, length - k))
        x, mirrored = low.get(), high.get().conjugate()
        change = product(x - mirrored, (table + k).get())
        low.set(mirrored + change)
        high.set((x - change).conjugate())


def filter_spectrum(
    caller: Function, data: Elements, length: int, response: Pointer, places: Pointer
) -> None:
    """Puts the product with `response` after `data`, reversed so that an FFT inverts it."""
    name = _filter_pass(caller.assembly, *data.type)
    caller.call(name, [data.start, response, caller.index(length), places])


@shared
def _filter_pass(f: Function, dtype: DType, lanes: int) -> None:
    data, table = Elements(f.pointer_parameter(dtype), lanes), Elements(f.pointer_parameter(dtype))
    length, places = f.index_parameter(), f.pointer_parameter(DType.ui32)
    with f.loop(0, length) as k:
        filtered = product((data + place_of(places, k)).get(), (table + k).get())
        (data + length + k.equals(0).select(k, length - k)).set(filtered)
