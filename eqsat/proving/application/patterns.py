"""Makes the most general tensors that a pattern matches, for one choice of ranks and axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from eqsat.dsl.application import list_parts
from eqsat.dsl.rewrite import Apply, Number, Rewrite, Term, Variable, bound_name
from eqsat.dsl.scopes import binds
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.dsl.terms import WITH_PRECISION
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.contraction import PRECISIONS
from eqsat.ir.types import DType
from eqsat.proving.application.evaluation import ANY_ELEMENTWISE
from eqsat.proving.application.guards import Guards, is_axes
from eqsat.proving.semantics.attributes import drawn
from eqsat.proving.semantics.constants import number
from eqsat.proving.semantics.elementwise import mapped
from eqsat.proving.semantics.ops import is_encoded, operand_rank, result_of
from eqsat.proving.semantics.tensor import Site, Tensor, unknown_tensor
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import Shape


class Patterns(Guards):
    """No tensor exceeds `ranks`."""

    def __init__(
        self, path: Path, rewrite: Rewrite, ops: Mapping[str, str], ranks: range, is_real: bool
    ) -> None:
        super().__init__(path, rewrite, ops)
        self.is_real, self._ranks = is_real, ranks
        self.tensors: dict[int, Tensor] = {}  # by the `id` of each term of the pattern
        self.operations: dict[int, tuple[str, dict[str, Any]]] = {}
        self._assumed = Site(path, path)
        self._tests: list[tuple[Expr, Any]] = []

    def _matched(self, term: Term, rank: int | None = None, like: Shape | None = None) -> Tensor:
        if id(term) not in self.tensors:
            tensor = self.tensors[id(term)] = self._tensor(term, rank, like)
            if name := bound_name(term):
                self.values[name] = tensor
            self._match_type(term, tensor)
            self._look_ahead()
        self.path.that(rank in (None, self.tensors[id(term)].rank))
        return self.tensors[id(term)]

    def _match_type(self, term: Term, tensor: Tensor) -> None:
        if term.dtypes:
            self.path.among(tensor.dtype, term.dtypes)
        if term.shape:
            self._match_value(term.shape, tensor.shape)

    def _tensor(self, term: Term, rank: int | None, like: Shape | None) -> Tensor:
        path, name = self.path, bound_name(term)
        if isinstance(term, Apply):
            if name in self.values:
                raise Obstacle(f"two ops have the name '{name}'")
            return self._matched_op(term, rank, like)
        for other in self.rewrite.matched if name and name not in self.values else ():
            if isinstance(other, Apply) and other.name == name:
                return self._matched(other, rank, like)
        if name and name in self.values:
            if not isinstance(tensor := self.values[name], Tensor):
                raise Obstacle(f"'{name}' is compared with a number")
        else:
            if like is None:
                like = path.integers(path.choose(self._ranks) if rank is None else rank, 0)
            tensor = unknown_tensor(path, like, path.one_of(DType))
        if isinstance(term, Number):
            tensor.fill(number(path, term.value, tensor.dtype))
        tensor.is_constant |= not isinstance(term, Variable)
        return tensor

    def _matched_op(self, term: Apply, rank: int | None, like: Shape | None) -> Tensor:
        part = {}
        if term.head == "project":
            self.operations[id(term)] = "project", (part := {"index": term.attributes[0][1].head})
            term, rank = cast(Apply, term.operands[0]), None
            if term.name or term.claims:
                raise Obstacle("a name for several results is not encoded")
        op = self.ops.get(term.head, term.head)
        is_mapped = op == ANY_ELEMENTWISE or op in ELEMENTWISE
        if not (is_mapped or is_encoded(op)):
            raise Obstacle(f"{op} is not encoded")
        # Ops go first, so that the variables beside them can take their shapes.
        order = sorted(enumerate(term.operands), key=lambda each: not isinstance(each[1], Apply))
        found: dict[int, Tensor] = {}
        patterns, early = dict(term.attributes), None
        if term.head == "reshape" == op and "shape" in patterns:  # it may settle the operand's axes
            early = self._matched_attributes(term, op, [], rank)
            self._look_ahead()
        for at, operand in order:
            if is_mapped:
                found[at] = self._matched(operand, rank, like)
                rank, like = found[at].rank, found[at].shape
            else:
                wanted = operand_rank(op, at, len(order), rank, found)
                if op == "broadcast" and type(axes := self._spelled(patterns.get("axes"))) is tuple:
                    wanted = len(axes)
                self.path.that(wanted is None or wanted in self._ranks)
                found[at] = self._matched(operand, wanted)
        xs = [found[at] for at in range(len(order))]
        if op == ANY_ELEMENTWISE:
            signature = tuple(x.dtype for x in xs), self.path.one_of(DType)
            self._signatures.setdefault(term.head, []).append(signature)
            return mapped(self._assumed, f"any {term.head}", self._any_type(term.head, xs), xs)
        attrs = early or self._matched_attributes(term, op, xs, rank)
        self.operations[id(term)] = op, attrs
        result = result_of(self._assumed, op, xs, attrs | part)
        self.path.that(result.rank in self._ranks)
        return result

    def _matched_attributes(
        self, term: Apply, op: str, xs: list[Tensor], rank: int | None
    ) -> dict[str, Any]:
        if term.head in self.ops and term.head in self._carried:
            return self._carried[term.head]
        patterns = dict(term.attributes)
        spelled = tuple((name, self._spelled(each)) for name, each in patterns.items())
        ranks = self._ranks if rank is None else range(rank, rank + 1)
        attrs = drawn(self.path, op, xs, ranks, spelled)
        if "dtype" in attrs and op in WITH_PRECISION:
            attrs["dtype"] = self._result_dtype(term, op)
        if term.head in self.ops:
            return self._carried.setdefault(term.head, attrs)
        if "algorithm" in patterns and not (self.is_real and patterns["algorithm"].head == "_"):
            raise Obstacle("the algorithm of a dot is not encoded")
        if "precision" in patterns and patterns["precision"].head != "_":
            attrs["precision"] = self.path.one_of(PRECISIONS)
        for name, pattern in patterns.items():
            self._match_value(pattern, attrs[name])
        for attribute in OPS[op].attributes:
            if attribute.optional and (name := attribute.name) not in patterns:
                if op not in self.rewrite.built_heads:
                    self.path.same(attrs[name], attribute.default)
                carried = self._carried.setdefault(op, {})
                self.path.same(carried.setdefault(name, attrs[name]), attrs[name])
        return attrs

    def _result_dtype(self, term: Apply, op: str) -> Any:
        """A contraction has one or none. If the pattern leaves it out, that is mostly settled."""
        if term.head not in self.ops and "dtype" not in dict(term.attributes):
            if op not in self.rewrite.built_heads:
                return None
            if "dtype" in self._carried.get(op, {}):
                return self._carried[op]["dtype"]
        return self.path.one_of(DType) if self.path.choose([False, True]) else None

    def _spelled(self, pattern: Expr | None) -> Any:
        """The pattern of an attribute, in the form that `drawn` takes."""
        if pattern is None:
            return None
        if pattern.form is Form.LIST:
            is_open = any(part.form is Form.SPREAD for part in pattern.parts)
            return None if is_open else tuple(map(self._spelled, pattern.parts))
        if binds(self.rewrite, pattern) and pattern.head != "_":
            value = self.values.get(pattern.head)
            return value if is_axes(value) else pattern.head
        return pattern.head if pattern.form is Form.VALUE and type(pattern.head) is int else None

    def _match_value(self, pattern: Expr, value: Any) -> None:
        if pattern.form is Form.LIST:
            for part, item in list_parts(pattern, value):
                self._match_value(part, item)
        elif not binds(self.rewrite, pattern):
            if pattern.form is Form.VALUE:
                self._equate(pattern.head, value)
            else:
                self._tests.append((pattern, value))
        elif pattern.head != "_":
            self._equate(self.values.setdefault(pattern.head, value), value)
