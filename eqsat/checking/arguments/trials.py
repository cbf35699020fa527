"""The sets of arguments that an instance is tested on.

An instance gets a few styles of values, and the next instance the next few. One that is only
elementwise ops is also swept over many values at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from eqsat.checking.arguments import values
from eqsat.checking.arguments.sweep import Sweeper
from eqsat.checking.arguments.values import Generator, Style, array, well_conditioned
from eqsat.checking.instances import Instance
from eqsat.checking.properties.premises import VIEWS, satisfying
from eqsat.ir.graph import Region
from eqsat.ir.ops import LINEAR_ALGEBRA
from eqsat.ir.types import Array, TensorType

Source = Callable[[TensorType, Generator], Array]

_STYLES_FOR_EACH_INSTANCE = 3
_LONG_AXIS = 128
_MOVES = {"parameter", "concatenate", *VIEWS}


class Trials:
    def __init__(self, numbers: Sequence[float], fast_math: bool) -> None:
        """`numbers` are the literals of the rule."""
        self._numbers, self._fast_math = numbers, fast_math
        self._sweeper = Sweeper(fast_math)
        self._turn = 0

    def of(self, instance: Instance, rng: Generator, rounds: int = 0) -> Iterator[list[Array]]:
        """Arguments that satisfy the premises. With `rounds`, in every style that many times."""
        lhs, rhs = instance.sides
        numbers = sorted({*self._numbers, *_own_numbers(instance)})
        styles = [*values.styles(self._fast_math), *values.far_styles(self._fast_math)]
        styles.append(values.near(numbers))
        if rounds:
            chosen = styles * rounds
        elif not self._fast_math and _only_moves(instance):
            chosen = [values.any_bits] * 2  # elements that differ show every move
        else:
            first, self._turn = self._turn, self._turn + _STYLES_FOR_EACH_INSTANCE
            chosen = [styles[turn % len(styles)] for turn in range(first, self._turn)]
        sources: list[Source] = [partial(_in_style, style) for style in chosen]
        if len(lhs.parameters) > 1 and len(chosen) > 2:
            sources += [partial(_in_any_style, styles)] * (rounds or self._turn % 2)
        if _is_long(lhs):  # a count is highest where every element adds to it
            sources[:0] = [partial(_in_style, s) for s in (values.ones, values.power_of_two_ones)]
        if any(node.op in LINEAR_ALGEBRA for node in rhs.nodes):
            sources[:0] = [partial(well_conditioned, is_definite=flag) for flag in (False, True)]
        for source in sources if lhs.parameters else sources[:1]:
            draw = partial(_arguments, lhs.parameters, source, rng)
            if (arguments := satisfying(lhs, instance.premises, draw, rng)) is not None:
                yield arguments
        yield from self._sweeper.suspects(instance, numbers, rng, is_due=bool(rounds))


def _arguments(types: Sequence[TensorType], source: Source, rng: Generator) -> list[Array]:
    return [source(type, rng) for type in types]


def _in_style(style: Style, type: TensorType, rng: Generator) -> Array:
    return array(type, style, rng)


def _in_any_style(styles: Sequence[Style], type: TensorType, rng: Generator) -> Array:
    return array(type, styles[int(rng.integers(len(styles)))], rng)


def _only_moves(instance: Instance) -> bool:
    is_bare = not (instance.premises or instance.conclusion)
    return is_bare and all(node.op in _MOVES for node in instance.sides[1].nodes)


def _is_long(region: Region) -> bool:
    return any(extent >= _LONG_AXIS for type in region.parameters for extent in type.shape)


def _own_numbers(instance: Instance) -> Iterator[float]:
    """Its splat constants, the bounds of its facts, and its extents, which limit an index."""
    lhs, rhs = instance.sides
    for node in rhs.nodes:
        if node.op == "constant" and (value := node.attrs["value"]).is_splat:
            number = value.data.item().real
            yield from [number] * bool(np.isfinite(float(number)))
    facts = [fact for _, fact in instance.premises] + [instance.conclusion]
    yield from (n for f in facts if f for n in f.arguments if isinstance(n, int | float))
    if len({type.dtype for type in lhs.parameters}) > 1:
        yield from (extent for type in lhs.parameters for extent in type.shape)
