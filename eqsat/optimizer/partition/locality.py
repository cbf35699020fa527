"""Code motion before partitioning: moves steps next to their operands or readers, into one part.

For example, backpropagation updates all weights long after it computes their gradients. Each update
moves up to its gradient, so that rules see the two together.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

NEAR = 128  # steps
_FEW_READERS = 4  # so that moving them all up does not multiply the memory in use


class StepSummary(NamedTuple):
    sources: set[int]  # the steps that it reads
    bytes: int
    has_effects: bool


def local_order(steps: Sequence[StepSummary]) -> list[int]:
    """A topological order of the steps, in which distant producers and readers are adjacent."""
    readers: list[list[int]] = [[] for _ in steps]
    for number, step in enumerate(steps):
        for source in step.sources:
            readers[source].append(number)
    places = list(range(len(steps)))
    followers = set[int]()  # steps that serve one reader, and need only parameters and followers
    for number, step in enumerate(steps):
        if step.has_effects:
            continue
        if not (leaders := step.sources - followers):
            if len(readers[number]) == 1:
                followers.add(number)
            continue
        last = max(leaders, key=lambda source: (places[source], source))
        is_frugal = len(readers[last]) <= _FEW_READERS and step.bytes <= steps[last].bytes
        if is_frugal and number - places[last] > NEAR:
            places[number] = places[last]
    for number in sorted(followers, reverse=True):
        reader = readers[number][0]
        if places[reader] != reader or reader - number > NEAR:
            places[number] = places[reader]
    return sorted(range(len(steps)), key=places.__getitem__)
