"""One pass of a least-significant-digit radix sort, on a piece of a row. A digit is a byte."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.kernels.sort.keys import unsigned_key
from eqsat.codegen.llvm.assembler import INDEX, Cell, Function
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.loops import Bounds
from eqsat.ir.sort_keys import SortKey
from eqsat.ir.types import DType

RADIX = 256
_LANES = 8


def count_digits(
    function: Function,
    key: SortKey,
    level: Value,
    sources: Sequence[Pointer],
    piece: Bounds,
    digits: Pointer,
    counts: Pointer,
) -> None:
    """Stores digit number `level` of each element's key, and counts the elements with each."""
    start, stop = piece

    def store_digits(at: Value, lanes: int) -> None:
        keys = unsigned_key(key, function, [(source + at).load(lanes) for source in sources])
        (digits + at).store(convert(keys >> convert(level * 8, keys.dtype), DType.ui8).splat(lanes))

    vectors = (stop - start) // _LANES
    with function.loop(0, vectors) as vector:
        store_digits(start + vector * _LANES, _LANES)
    with function.loop(start + vectors * _LANES, stop) as at:
        store_digits(at, 1)
    with function.loop(0, RADIX // _LANES) as vector:
        (counts + vector * _LANES).store(function.index(0).splat(_LANES))
    with function.loop(start, stop) as at:
        _increment(counts, digits + at)


def first_places(function: Function, counts: Pointer, pieces: int, piece: Value) -> Pointer:
    """Where `piece` puts its first element with each digit. `counts` has a row for each piece."""
    places, total = function.allocate(f"[{RADIX} x i64]").to(INDEX), Cell(function.index(0))
    with function.loop(0, RADIX) as digit:
        place = Cell(total.get())
        with function.loop(0, pieces) as other:
            place.set(other.equals(piece).select(total.get(), place.get()))
            total.set(total.get() + (counts + (other * RADIX + digit)).load())
        (places + digit).store(place.get())
    return places


def distribute(
    function: Function,
    sources: Sequence[Pointer],
    targets: Sequence[Pointer],
    piece: Bounds,
    digits: Pointer,
    places: Pointer,
) -> None:
    with function.loop(*piece) as at:
        place = _increment(places, digits + at)
        for source, target in zip(sources, targets, strict=True):
            (target + place).store((source + at).load())


def _increment(table: Pointer, digit: Pointer) -> Value:
    """Adds one to the digit's entry, and returns what that was before."""
    entry = table + convert(digit.load(), INDEX)
    before = entry.load()
    entry.store(before + 1)
    return before
