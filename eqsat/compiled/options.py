"""The options of a build."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from eqsat.ir.signature.stated import Stated
from eqsat.optimizer.budget import Limits

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule

# The cost models whose answers follow from the program, eqsat's source and the processor.
_REPRODUCIBLE_COSTS = ("size", "flops", "bytes", "cpu", "portable")


@dataclass(frozen=True, kw_only=True)
class Options:
    """An option that changes the optimized program must be part of `optimizer_key`."""

    optimize: bool = True
    rules: Iterable[Rule] | None = None  # None for the default ones, which are then loaded late
    cost: object = "cpu"
    extractor: str = "auto"
    fast_math: bool = False
    limits: Limits = field(default_factory=Limits)
    assume: Stated = ()
    threads: int | None = None
    cache: bool = True
    check_bounds: bool = False  # changes the program before it is optimized, and so every key

    @property
    def is_reproducible(self) -> bool:
        """A user's cost model may do anything, and `measured` and a time limit read the clock."""
        is_known = isinstance(self.cost, str) and self.cost in _REPRODUCIBLE_COSTS
        return is_known and self.limits.seconds is None

    def optimizer_key(self) -> list[bytes]:
        """It follows the order of the rules, so that shuffled rules really run in that order."""
        texts: dict[str, int] = {}
        rules = [
            (rule.name, _is_builtin(rule), texts.setdefault(rule.location.source.text, len(texts)))
            for rule in self.rules or ()
        ]
        declaring = [s.text for rule in self.rules or () for s in rule._declaring_sources()]
        chosen = "default" if self.rules is None else rules
        settings = chosen, self.cost, self.extractor, bool(self.fast_math), self.limits, self.assume
        return [ascii(each).encode() for each in (settings, *texts, *dict.fromkeys(declaring))]


def _is_builtin(rule: Rule) -> bool:
    """A user's copy of a default rule is tried everywhere, so it can give another result."""
    from eqsat.dsl.defaults import is_builtin

    return is_builtin(rule)
