"""One op that is being read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from lark import Token

from eqsat.errors import Error, count, shorten
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.signature.nests import Nest
from eqsat.ir.types import DType, Ints, Kind, OpaqueType, TensorType
from eqsat.mlir.read.interfaces import EnclosingBlock
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import Block, Operation, TokenError
from eqsat.mlir.syntax.types import Leaf, Written

_REQUIRED = object()
# Hints to other compilers, on which no result depends.
_HINTS = frozenset(
    [
        "result_accuracy",
        "known_expanding_dimensions",
        "known_nonexpanding_dimensions",
        "no_inline",
        "arg_attrs",
        "res_attrs",
        "overflowFlags",
        "fastmath",
    ]
)


class NotModelled(Exception):
    """The op is valid, but has no form in the IR, so it passes through.

    Its message, if any, says why, in the error of whoever tries to run the op.
    """


@dataclass(slots=True)
class OpContext:
    """Reading takes items away, so that any left over can be refused."""

    block: EnclosingBlock
    builder: Builder
    operation: Operation  # as it was written
    nested_operands: list[Nest[int]]
    operands: list[int]  # with tuples flattened
    result_types: Sequence[Written]
    attributes: dict[str, Any]
    positional: list[Any]
    regions: list[Block]

    @property
    def has_plain_types(self) -> bool:
        types = [*self.result_types, *map(self.builder.type, self.operands)]
        return OpaqueType not in map(type, types)

    @property
    def written_result(self) -> Leaf:
        if len(self.result_types) != 1 or isinstance(self.result_types[0], tuple):
            raise Error(f"has one result, but the text gives {len(self.result_types)} types")
        return self.result_types[0]

    @property
    def dtype(self) -> DType:
        return self.written_result.dtype

    @property
    def static_result(self) -> TensorType | None:
        type = self.written_result
        return type if isinstance(type, TensorType) else type.static

    @property
    def result(self) -> TensorType:
        if (type := self.static_result) is None:
            raise Error(f"the result must have a static shape, not {self.written_result}")
        return type

    def take(self, *names: str, positional: bool = False, default: Any = _REQUIRED) -> Any:
        """The attribute under its pretty or its generic name."""
        if positional and self.positional:
            return self.block.unit.resolve(self.positional.pop(0))
        for name in names:
            if name in self.attributes:
                return self.block.unit.resolve(self.attributes.pop(name))
        if default is _REQUIRED:
            raise Error(f"needs the attribute '{names[0]}'")
        return default

    def integer(self, *names: str, default: Any = _REQUIRED) -> int:
        value = self.take(*names, default=default)
        return value if isinstance(value, int) else read.integer(value)

    def integers(self, *names: str, default: Any = _REQUIRED) -> Ints:
        return read.integers(self.take(*names, default=default))

    def flag(self, name: str) -> bool:
        return read.boolean(self.take(name, default="false"))

    def take_regions(self) -> list[Block]:
        blocks, self.regions = self.regions, []
        return blocks

    def operand_types(self, arity: int) -> list[TensorType]:
        if len(self.operands) != arity:
            raise Error(f"takes {count(arity, 'operand')}, got {len(self.operands)}")
        return [self.builder.type(operand) for operand in self.operands]

    def tensors(self, arity: int) -> list[Tensor]:
        self.operand_types(arity)
        return [Tensor(self.builder, operand) for operand in self.operands]

    def known_integers(self, value: int) -> Ints | None:
        """The elements of an operand that gives sizes, if they do not depend on any argument."""
        if (type := self.builder.type(value)).dtype.kind not in Kind.BITS or type.rank > 2:
            raise Error(f"expected sizes, got {type}")
        literal = self.block.constants.value_of(value)
        return None if literal is None else tuple(map(int, literal.array().flat))

    def sizes(self, value: int) -> Ints:
        if (sizes := self.known_integers(value)) is None:
            raise Error("a size depends on the values of the arguments; eqsat needs static shapes")
        return sizes

    def take_sizes(self, number: int) -> list[Ints]:
        """The elements of that many last operands."""
        if len(self.operands) < number:
            raise Error(f"takes at least {count(number, 'operand')}, got {len(self.operands)}")
        self.operands, last = self.operands[:-number], self.operands[-number:]
        return list(map(self.sizes, last))

    def add(self, op: str, **attributes: Any) -> int:
        return self.builder.add(op, *self.operands, **attributes)

    def check_consumed(self) -> None:
        # MLIR defines attributes with a dialect prefix as discardable.
        names = (name for name in self.attributes if "." not in name and name not in _HINTS)
        for item in [*self.positional, *names]:
            if not isinstance(item, Token):
                raise Error("has an unexpected list")
            raise TokenError(item, f"unexpected or unsupported attribute '{shorten(item)}'")
        if self.regions:
            raise TokenError(self.regions[0].start, "unexpected region")


# Adds an op to the builder, and gives its result or the leaves of all its results.
Reader: TypeAlias = Callable[[OpContext], int | Sequence[int]]


def plain(op: str) -> Reader:
    return lambda site: site.add(op)
