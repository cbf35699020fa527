"""Ops that stand for a whole algorithm."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.ir.types import Ints, TensorType
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read


def _fft(site: OpContext) -> int:
    kind = read.enum_case(site.take("type", "fft_type"))
    return site.add("fft", kind=kind, length=site.integers("length", "fft_length"))


def _triangular_solve(site: OpContext) -> int:
    return site.add(
        "triangular_solve",
        left=site.flag("left_side"),
        lower=site.flag("lower"),
        unit_diagonal=site.flag("unit_diagonal"),
        transpose=read.enum_case(site.take("transpose_a")),
    )


def _top_k(site: OpContext) -> Ints:
    site.flag("is_stable")  # eqsat's always is
    return site.builder.results(site.add("top_k", k=site.integer("k")))


def random_bits(site: OpContext, shape: Ints | None = None) -> Ints:
    if len(site.result_types) != 2 or isinstance(bits := site.result_types[1], tuple):
        raise Error("returns a state and a tensor")
    if shape is None and isinstance(bits, TensorType):
        shape = bits.shape
    algorithm = read.enum_case(site.take("algorithm", "rng_algorithm"))
    node = site.add("random_bits", algorithm=algorithm, shape=shape, dtype=bits.dtype)
    return site.builder.results(node)


READERS: dict[str, Reader] = {
    "stablehlo.fft": _fft,
    "stablehlo.cholesky": lambda site: site.add("cholesky", lower=site.flag("lower")),
    "stablehlo.triangular_solve": _triangular_solve,
    "stablehlo.rng_bit_generator": random_bits,
    "chlo.top_k": _top_k,
}
