"""The processor that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from eqsat.ir.types import DType


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str  # as LLVM lists them: "+avx2,-avx512f"

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @cached_property
    def vector_bytes(self) -> int:
        features = self.features.split(",")
        return 64 if "+avx512f" in features else 32 if "+avx" in features else 16

    @property
    def converts_f16(self) -> bool:
        return not self.is_x86 or "+f16c" in self.features.split(",")

    @property
    def has_fma(self) -> bool:
        return not self.is_x86 or "+fma" in self.features.split(",")

    @property
    def has_dot_of_bytes(self) -> bool:
        """VNNI or `sdot`, on the vectors that code is generated for."""
        x86 = "+avx512vnni" if self.vector_bytes == 64 else "+avxvnni"
        return (x86 if self.is_x86 else "+dotprod") in self.features.split(",")

    @property
    def has_saturating_dot_of_bytes(self) -> bool:
        """AVX2's `vpmaddubsw`, where nothing better exists. It adds pairs of products in i16."""
        is_avx2 = self.vector_bytes == 32 and "+avx2" in self.features.split(",")
        return is_avx2 and not self.has_dot_of_bytes

    def masks_loads(self, dtype: DType) -> bool:
        return ("+avx" if dtype.bytes >= 4 else "+avx512bw") in self.features.split(",")

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and self.vector_bytes < 64 else 32

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // max(dtype.bytes, 4)
