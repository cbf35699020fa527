"""Tells an op that eqsat does not model from one that is misspelt."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from functools import lru_cache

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
_GROWING_DIALECTS = ("stablehlo", "chlo")  # a later version may have ops that eqsat does not know
_DIALECTS = (*_GROWING_DIALECTS, "func")
_LOOKALIKES = ("mhlo", "vhlo", "thlo", "lmhlo")
# Names are compared without the dialect, whose shared letters would make any two look alike.
_BY_STEM = {
    name.rpartition(".")[2]: name
    for name in sorted(_KNOWN, key=lambda name: (name.startswith("stablehlo."), name))
}
_LONG_NAME = 8  # from this length on, a typo may be two letters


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
        if dialect in _GROWING_DIALECTS:
            if not (meant := _misspelt(dialect, stem)):
                return
            hint = f"; did you mean '{meant}'?"
        elif dialect in _LOOKALIKES or (dialect and not suggest(dialect, _DIALECTS)):
            return
        else:
            hint = suggest(stem, _BY_STEM)
        raise TokenError(token, f"unknown op '{shorten(name)}'{hint}")

    def blame(self, name: Token) -> None:
        if name.value not in _KNOWN and name.value not in self.added:
            raise unknown_syntax(name)


def is_later_op(name: str) -> bool:
    """Whether a name that passed the check of spelling is from a later StableHLO or CHLO."""
    return name not in _KNOWN and name.rpartition(".")[0] in _GROWING_DIALECTS


def later_op_hint(name: str) -> str:
    return suggest(name.rpartition(".")[2], _BY_STEM) if is_later_op(name) else ""


@lru_cache(maxsize=256)
def _misspelt(dialect: str, stem: str) -> str | None:
    """The op of which `stem` is a typo or an abbreviation."""
    if dialect == "stablehlo" and f"chlo.{stem}" in _KNOWN:
        return None  # ops move from CHLO to StableHLO, as `tan` did
    stem = stem[:100].lower()
    names = {key: name for key, name in _BY_STEM.items() if name.startswith(_GROWING_DIALECTS)}
    own = [key for key, name in names.items() if name.startswith(dialect) and key.startswith(stem)]
    near = [] if stem in names or len(stem) < 2 else own
    near = near or [key for key in names if _is_typo(stem, key)]
    return names[difflib.get_close_matches(stem, near, cutoff=0)[0]] if near else None


def _is_typo(stem: str, known: str) -> bool:
    if stem != known and re.sub(r"\d", "", stem) == re.sub(r"\d", "", known):
        return False  # another of a series, as `log10` is
    changes = difflib.SequenceMatcher(None, stem, known).get_opcodes()
    edits = sum(max(b - a, d - c) for kind, a, b, c, d in changes if kind != "equal")
    return edits <= (2 if len(known) >= _LONG_NAME or sorted(stem) == sorted(known) else 1)


def unknown_syntax(name: Token) -> TokenError:
    advice = "print it in generic form (--mlir-print-op-generic)"
    return TokenError(name, f"unknown op '{shorten(name)}'; to pass it through, {advice}")
