"""Affine maps, and the ops that apply one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, TypeAlias

from eqsat.errors import Error, count
from eqsat.frontends.linalg.scalars.signless import ceil_divide, floor_divide
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read

_MAP = re.compile(
    r"affine_map<\s*\(([\w\s,]*)\)\s*(?:\[([\w\s,]*)\]\s*)?->\s*\((.*)\)\s*>", re.DOTALL
)
_OPERATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": Tensor.__add__,
    "subtract": Tensor.__sub__,
    "multiply": Tensor.__mul__,
    "floordiv": floor_divide,
    "ceildiv": ceil_divide,
    "mod": lambda x, y: x - floor_divide(x, y) * y,
}
_PRECEDENCE = (
    {"+": "add", "-": "subtract"},
    {"*": "multiply", "floordiv": "floordiv", "ceildiv": "ceildiv", "mod": "mod"},
)


@dataclass(frozen=True)
class Linear:
    """`offset`, and the index of each loop times its step."""

    loops: Ints = ()
    steps: Ints = ()
    offset: int = 0

    @staticmethod
    def of(loop: int) -> Linear:
        return Linear((loop,), (1,))

    @property
    def is_loop(self) -> bool:
        return self.steps == (1,) and not self.offset

    def combined(self, op: str, other: Linear) -> Linear | None:
        """None if the result of that op is not linear."""
        if op in ("add", "subtract"):
            return self._plus(other, 1 if op == "add" else -1)
        if op == "multiply" and not (self.loops and other.loops):
            scaled, factor = (self, other) if self.loops else (other, self)
            return Linear()._plus(scaled, factor.offset)
        return None

    def _plus(self, other: Linear, factor: int) -> Linear:
        steps = Counter(dict(zip(self.loops, self.steps, strict=True)))
        for loop, step in zip(other.loops, other.steps, strict=True):
            steps[loop] += factor * step
        loops = tuple(sorted(loop for loop in steps if steps[loop]))
        offset = _wrapped(self.offset + factor * other.offset)
        return Linear(loops, tuple(_wrapped(steps[loop]) for loop in loops), offset)

    def evaluate(self, indices: Mapping[int, Tensor], like: Tensor) -> Tensor:
        pairs = zip(self.loops, self.steps, strict=True)
        terms = [indices[loop] if step == 1 else indices[loop] * step for loop, step in pairs]
        if self.offset or not terms:
            terms.append(like.like(self.offset))
        return reduce(Tensor.__add__, terms)


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


@dataclass(frozen=True)
class Nonlinear:
    op: str
    lhs: Expression
    rhs: Expression

    @property
    def loops(self) -> Ints:
        return tuple(sorted({*self.lhs.loops, *self.rhs.loops}))

    def evaluate(self, indices: Mapping[int, Tensor], like: Tensor) -> Tensor:
        return _OPERATORS[self.op](*(x.evaluate(indices, like) for x in (self.lhs, self.rhs)))


Expression: TypeAlias = Linear | Nonlinear


@dataclass(frozen=True)
class AffineMap:
    """Its symbols are numbered after its dimensions."""

    dimensions: int
    results: tuple[Expression, ...]
    symbols: int = 0

    @staticmethod
    def picking(dimensions: int, loops: Iterable[int]) -> AffineMap:
        return AffineMap(dimensions, tuple(map(Linear.of, loops)))


def read_map(value: Any) -> AffineMap:
    try:
        if isinstance(value, str) and (match := _MAP.fullmatch(value)):
            return _parse(match[1], match[2] or "", match[3])
    except (IndexError, ValueError):
        pass
    raise read.wrong(value, "an affine map")


@lru_cache(maxsize=1024)
def _parse(dimensions: str, symbols: str, results: str) -> AffineMap:
    names = re.findall(r"\w+", f"{dimensions} {symbols}")
    pending = re.findall(r"\w+|\S", f"{results})")[::-1]

    def combined(op: str, lhs: Expression, rhs: Expression) -> Expression:
        linear = isinstance(lhs, Linear) and isinstance(rhs, Linear) and lhs.combined(op, rhs)
        return linear or Nonlinear(op, lhs, rhs)

    def expression(level: int = 0) -> Expression:
        if level == len(_PRECEDENCE):
            return atom()
        value = expression(level + 1)
        while pending[-1] in _PRECEDENCE[level]:
            value = combined(_PRECEDENCE[level][pending.pop()], value, expression(level + 1))
        return value

    def atom() -> Expression:
        if (word := pending.pop()) == "-":
            return combined("subtract", Linear(), atom())
        if word != "(":
            return Linear(offset=int(word)) if word.isdigit() else Linear.of(names.index(word))
        value = expression()
        if pending.pop() != ")":
            raise ValueError
        return value

    found = [expression()] if results.strip() else []
    while pending.pop() == ",":
        found.append(expression())
    if pending or len(set(names)) != len(names):
        raise ValueError
    number = len(re.findall(r"\w+", dimensions))
    return AffineMap(number, tuple(found), len(names) - number)


def _applying(combiner: str | None) -> Reader:
    def read_op(site: OpContext) -> int:
        map = read_map(site.take("map"))
        if not map.results or (combiner is None and len(map.results) > 1):
            raise Error(f"cannot take a map of {count(len(map.results), 'result')}")
        indices = dict(enumerate(site.tensors(map.dimensions + map.symbols)))
        like = Tensor(site.builder, site.builder.constant(Literal(TensorType((), DType.i64), 0)))
        values = (result.evaluate(indices, like) for result in map.results)
        return reduce(lambda x, y: x.op(str(combiner), y), values).value

    return read_op


READERS = {
    "affine.apply": _applying(None),
    "affine.min": _applying("minimum"),
    "affine.max": _applying("maximum"),
}
