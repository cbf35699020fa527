"""A user's own cost model. It sees `Op` and `Value`, and nothing of the IR."""

from __future__ import annotations

import math
import numbers
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from eqsat.errors import Error, count, suggest
from eqsat.extract.models.base import CostModel
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Type, parts_of


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """A tensor. Within a program, an operand is the same object as its producer's result."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    name: str
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    attributes: Mapping[str, Any]

    def __repr__(self) -> str:
        operands, results = (", ".join(map(repr, each)) for each in (self.operands, self.results))
        return f"{self.name}({operands}) -> {results}"


def _values(type: Type) -> tuple[Value, ...]:
    return tuple(Value(part.shape, part.dtype.numpy) for part in parts_of(type))


def _op(node: Node, operands: Sequence[Value]) -> Op:
    def public(value: Any) -> Any:
        if isinstance(value, Literal):
            return value.array()
        return value.numpy if isinstance(value, DType) else value

    attributes = {k: public(v) for k, v in node.attrs.items() if k not in ("regions", "foreign")}
    name = node.attrs["foreign"].name if node.op == "opaque" else node.op
    return Op(name, tuple(operands), _values(node.type), MappingProxyType(attributes))


class CustomCost(CostModel):
    def __init__(self, model: object) -> None:
        """`model` is a function, an object with `node_cost`, or the class of such an object."""
        super().__init__()
        self.name = str(getattr(model, "__name__", type(model).__name__))
        if isinstance(model, type):
            model = _guarded(model, f"cost model {self.name} could not be made")
        node_cost = getattr(model, "node_cost", model)
        if not callable(node_cost):
            raise Error(
                "a cost model must be a name, a function, or a class or object with node_cost, "
                f"got {self.name}"
            )
        self._node_cost: Callable[[Op], object] = node_cost
        self._program_cost: Any = getattr(model, "program_cost", None)

    @property
    def is_additive(self) -> bool:
        return self._program_cost is None

    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        if node.op in ("parameter", "project"):
            return 0.0
        op = _op(node, [value for type in operand_types for value in _values(type)])
        return self._ask(lambda: self._node_cost(op), op)

    def block_cost(self, region: Region) -> float:
        if self.is_additive:
            return super().block_cost(region)
        ops: list[Op] = []
        values: list[tuple[Value, ...]] = []
        for node in region.nodes:
            if node.op == "parameter":
                values.append(_values(node.type))
            elif node.op == "project":
                values.append((values[node.operands[0]][node.attrs["index"]],))
            else:
                ops.append(_op(node, [values[operand][0] for operand in node.operands]))
                values.append(ops[-1].results)
        subject = f"a program of {count(len(ops), 'op')}"
        results = tuple(values[result][0] for result in region.results)
        ops.append(Op("return", results, (), MappingProxyType({})))
        return self._ask(lambda: self._program_cost(ops), subject)

    def _ask(self, question: Callable[[], object], subject: object) -> float:
        def number() -> object:
            answer = question()
            return float(answer) if isinstance(answer, numbers.Real | np.bool_) else answer

        cost = _guarded(number, f"cost model {self.name} failed on {subject}")
        if not isinstance(cost, float) or not cost > -math.inf:
            raise Error(f"cost model {self.name} gave {cost!r:.60} for {subject}, which is no cost")
        return cost


def _guarded(action: Callable[[], Any], failure: str) -> Any:
    try:
        return action()
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_ours = frame.filename == __file__ or isinstance(error, SyntaxError | OSError)
        place = "" if is_ours else f" ({frame.filename}, line {frame.lineno})"
        raise Error(f"{failure}: {type(error).__name__}: {error}{place}") from error


def _run_file(path: str) -> dict[str, Any]:
    """Runs a Python file, which may import its siblings, and returns its globals."""
    before = sys.path
    sys.path = [*before, os.path.dirname(os.path.abspath(path))]
    try:
        return runpy.run_path(path)
    finally:
        sys.path = before


def load_model(path: str, name: str) -> CustomCost:
    names = _guarded(lambda: _run_file(path), f"cannot load a cost model from {path}")
    if name not in names:
        raise Error(f"{path} does not define '{name}'{suggest(name, list(names))}")
    model = CustomCost(names[name])
    model.name = name
    return model
