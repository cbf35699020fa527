"""How JAX spells a call of LAPACK on a CPU, for the reader and the printer alike."""

from __future__ import annotations

from eqsat.ir.types import DType, Ints

LETTERS = {DType.f32: "s", DType.f64: "d", DType.complex64: "c", DType.complex128: "z"}
OPERATIONS = {"NO_TRANSPOSE": "N", "TRANSPOSE": "T", "ADJOINT": "C"}
_COMPLEX_NAMES = {"orgqr": "ungqr", "syevd": "heevd"}


def target_of(routine: str, dtype: DType) -> str:
    """`routine` is the name of the real one, without the letter of its type."""
    name = _COMPLEX_NAMES.get(routine, routine) if dtype.is_complex else routine
    return f"lapack_{LETTERS[dtype]}{name}_ffi"


def layout_of(rank: int, matrix_rank: int) -> Ints:
    """The axes from minor to major. Matrices are column-major, and all else is row-major."""
    row_major = tuple(reversed(range(rank)))
    return (rank - 2, rank - 1, *row_major[2:]) if rank == matrix_rank else row_major
