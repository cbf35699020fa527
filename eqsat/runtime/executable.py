"""A compiled program, called with NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from operator import call
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from eqsat.errors import Error
from eqsat.ir.signature.arguments import check_arguments, check_outputs, pack_results
from eqsat.ir.types import Array, DType, TensorType
from eqsat.runtime import jit
from eqsat.runtime.binary import PARALLEL_FOR, Binary
from eqsat.runtime.call import NativeFunction, python_gateways
from eqsat.runtime.faults import raise_fault
from eqsat.runtime.lapack import lapack_symbols
from eqsat.runtime.memory import aligned_bytes, allocator, physical_memory
from eqsat.runtime.threads.blas import blas_threads
from eqsat.runtime.threads.pool import Lender, shared_pool

_MOST_COMPARED_OUTPUTS = 8  # with each other array; beyond that, sorting them is faster


class Executable:
    """A compiled program as a thread-safe function. It writes to no argument outside `out`."""

    def __init__(
        self,
        binary: Binary,
        checks_bounds: bool = False,
        foreign: type | None = None,
        lender: Lender | None = None,
    ) -> None:
        """If it `checks_bounds`, the binary's last result is a fault, which callers do not see.

        `foreign` is the array type of the library that calls it, which vouches for the kinds of
        the elements and takes the results over. A `lender` has that library's threads.
        """
        self._threads = binary.threads
        self._pool = shared_pool() if binary.threads > 1 else None
        imports = {PARALLEL_FOR: self._pool.parallel_for} if self._pool else {}
        imports |= lapack_symbols(binary.lapack)
        imports |= python_gateways()
        self._library = jit.load(binary.objects, [binary.entry], imports)
        self._parameters = binary.parameters
        self._results = binary.results[:-1] if checks_bounds else binary.results
        self._checks_bounds = checks_bounds
        self._donors = binary.donors
        self._blanks = [allocator(type, is_handed_over=bool(foreign)) for type in binary.results]
        self._arena_bytes = binary.arena_bytes
        self._idle_arenas: list[Array] = []

        self._timed = binary.timed
        self._counters = np.zeros((len(binary.timed), 2), np.int64)
        self._constants = [np.require(each.data, None, ["C", "A"]) for each in binary.constants]
        fixed = [array.ctypes.data for array in (self._counters, *self._constants)]
        types = [TensorType((binary.arena_bytes,), DType.ui8), *self._parameters, *binary.results]

        def on(pool: int) -> NativeFunction:
            return NativeFunction(
                self._library[binary.entry], [pool, *fixed], types, binary.is_long, foreign
            )

        self._native = on(self._pool.address if self._pool else 0)
        self._lender = (blas_threads() if binary.lapack else lender) if self._pool else None
        self._borrowing = on(self._lender.pool) if self._lender else self._native

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        if out is not None:
            return self._into(check_outputs(self._results, out), arguments)
        results = self._run(arguments)
        return results[0] if len(results) == 1 else tuple(results)

    def _into(self, outputs: list[Array], arguments: Sequence[Any]) -> Any:
        arrays = check_arguments(self._parameters, arguments)
        donated = {at for at, result in self._donors if _is_same(arrays[at], outputs[result])}
        shared = _overlapping(outputs, [x for at, x in enumerate(arrays) if at not in donated])
        if shared:
            _check_disjoint(outputs)
        results = [
            output.view(type.dtype.numpy, np.ndarray)
            if output.flags.c_contiguous and output.flags.aligned and number not in shared
            else None
            for number, (output, type) in enumerate(zip(outputs, self._results, strict=True))
        ]
        for output, direct, result in zip(
            outputs, results, self._run(arrays, results), strict=True
        ):
            if direct is None:
                output[...] = result
        return pack_results(outputs)

    def _run(
        self,
        arguments: Sequence[Any],
        given: Sequence[Array | None] = (),
        converted: Callable[[Sequence[Any]], Sequence[Any]] = tuple,
    ) -> list[Array]:
        """`converted` is called on the arguments if native code cannot read them as they are."""
        try:
            try:
                arena = self._idle_arenas.pop()
            except IndexError:
                arena = self._new_arena()
            if given:
                pairs = zip_longest(given, self._blanks)
                results = [blank() if x is None else x for x, blank in pairs]
            else:
                results = [*map(call, self._blanks)]
        except MemoryError:
            raise Error(
                f"not enough memory: the program needs {self._needed() / 2**30:,.1f} GiB"
            ) from None
        native = self._native
        if self._lender and self._lender.can_lend(self._threads):
            native = self._borrowing
        elif self._pool:
            self._pool.grow_to(self._threads)
        try:
            if not native.call(arena, *arguments, *results):
                arrays = check_arguments(self._parameters, converted(arguments))
                ran = native.call(arena, *arrays, *results)
                assert ran
        finally:
            self._idle_arenas.append(arena)
        if self._checks_bounds:
            raise_fault(results.pop())
        return results

    def _needed(self) -> int:
        return self._arena_bytes + sum(type.bytes for type in self._results)

    def _new_arena(self) -> Array:
        if self._needed() > physical_memory():  # with overcommit, we would be killed later
            raise MemoryError
        return aligned_bytes(self._arena_bytes)

    def __repr__(self) -> str:
        return f"<native code: {self._parameters} -> {self._results}>"


def _is_same(argument: Array, output: Array) -> bool:
    are_dense = argument.flags.c_contiguous and output.flags.c_contiguous
    return are_dense and byte_bounds(argument) == byte_bounds(output)


def _check_disjoint(outputs: Sequence[Array]) -> None:
    """Outputs may interleave, as the columns of one array do, but may not share an element."""
    for number in sorted(_overlapping(outputs, ())):
        for earlier in range(number):
            if np.shares_memory(outputs[earlier], outputs[number]):
                raise Error(f"out {earlier} and out {number} overlap; give each its own array")


def _overlapping(outputs: Sequence[Array], arguments: Sequence[Array]) -> set[int]:
    """The outputs that may share memory with an argument, or with an earlier output."""
    arrays = [*outputs, *arguments]
    if len(outputs) <= _MOST_COMPARED_OUTPUTS:
        return {
            number
            for number, output in enumerate(outputs)
            if any(np.may_share_memory(output, x) for x in (*outputs[:number], *arguments))
        }
    # A sweep in address order: each array starts a new run or overlaps the current one.
    runs: list[list[int]] = []
    reach = -1
    for (start, end), number in sorted((byte_bounds(x), n) for n, x in enumerate(arrays)):
        if start >= reach:
            runs.append([])
        runs[-1].append(number)
        reach = max(reach, end)
    return {number for run in runs if len(run) > 1 for number in run}


def kernel_times(executable: Executable) -> list[tuple[str, int, float]]:
    """Each kernel's label, runs and seconds since the last query. Needs a `profile` build."""
    rows = zip(executable._timed, executable._counters.tolist(), strict=True)
    executable._counters[...] = 0
    return [(label, runs, nanoseconds / 1e9) for label, (runs, nanoseconds) in rows]
