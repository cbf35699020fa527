"""Tells an op that eqsat does not model from one that is misspelt."""

from __future__ import annotations

from dataclasses import dataclass

from lark import Token

from eqsat.errors import shorten, suggest
from eqsat.mlir.read.ops import READERS
from eqsat.mlir.syntax.tree import TokenError

_STABLEHLO = """
after_all all_gather all_reduce all_to_all async_done async_start collective_broadcast
collective_permute collective_reduce create_token cross-replica-sum infeed outfeed partition_id recv
reduce_scatter replica_id rng send uniform_dequantize uniform_quantize
"""
PASSED_THROUGH = (
    *(f"stablehlo.{name}" for name in _STABLEHLO.split()),
    *("chlo._asin_acos_kernel", "chlo.ragged_dot", "chlo.scan"),
    *("func.call_indirect", "func.constant"),
)
TERMINATORS = ("func.return", "stablehlo.return", "shape.assuming_yield")
_KNOWN = frozenset([*READERS, *PASSED_THROUGH, *TERMINATORS, "builtin.module", "func.func"])
_CLOSED_DIALECTS = ("stablehlo", "chlo", "func")  # eqsat knows every op that they have
_LOOKALIKES = ("mhlo", "vhlo", "thlo", "lmhlo")


@dataclass(frozen=True)
class KnownOps:
    """Implements the parser's `Vocabulary`."""

    added: tuple[str, ...]  # the ops that a front end reads beside StableHLO's

    def is_known(self, name: str) -> bool:
        return name in _KNOWN

    def check_spelling(self, name: str, token: Token) -> None:
        if name in _KNOWN:
            return
        if name == "HloModule":
            raise TokenError(token, "this is XLA's HLO text; eqsat reads StableHLO")
        dialect, _, stem = name.rpartition(".")
        if dialect in _LOOKALIKES or (dialect and not suggest(dialect, _CLOSED_DIALECTS)):
            return
        # Compared without the dialect, whose shared letters would make any two ops look alike.
        ranked = sorted(_KNOWN, key=lambda known: (known.startswith("stablehlo."), known))
        by_stem = {known.rpartition(".")[2]: known for known in ranked}
        raise TokenError(token, f"unknown op '{shorten(name)}'{suggest(stem, by_stem)}")

    def blame(self, name: Token) -> None:
        if name.value not in _KNOWN and name.value not in self.added:
            raise unknown_syntax(name)


def unknown_syntax(name: Token) -> TokenError:
    advice = "print it in generic form (--mlir-print-op-generic)"
    return TokenError(name, f"unknown op '{shorten(name)}'; to pass it through, {advice}")
