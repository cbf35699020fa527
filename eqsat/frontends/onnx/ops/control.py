"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import GraphProto

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.operands import Table, move_axis
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.sequence import Data, flattened, only_tensors, regrouped, sequence_lengths
from eqsat.ir.building.slicing import row_of, with_row
from eqsat.ir.building.tensor import Tensor, region_of, repeat, stack
from eqsat.ir.graph import Region
from eqsat.ir.types import DType, Ints, TensorType, TupleType

MAX_UNROLLED_TRIPS = 1024
COUNTER = TensorType((), DType.i64)


def scan(trips: int, step: Region, state: Sequence[Tensor], *captures: Tensor) -> list[Tensor]:
    """`step(i, *state, *captures)` gives the next state and then rows, which are stacked."""
    carried = len(state)
    _check_state(step, state)
    anchor = (*state, *captures)[0]
    stacks = [anchor.full(0, (trips, *row.shape), row.dtype) for row in step.result_types[carried:]]
    end = carried + len(stacks)

    def advance(i: Tensor, *values: Tensor) -> list[Tensor]:
        results = i.inline(step, *values[:carried], *values[end:])
        for index in range(carried, end):
            results[index] = with_row(values[index], i, results[index])
        return results

    return repeat(trips, advance, [*state, *stacks], *captures)


def _check_state(step: Region, state: Sequence[Tensor]) -> None:
    before, after = tuple(x.type for x in state), step.result_types[: len(state)]
    if before != after:
        raise Error(f"its state changes from {TupleType(before)} to {TupleType(after)}")


def _number(scope: GraphScope, x: Tensor) -> int | None:
    known = scope.computed(x)
    return None if known is None else int(known.item())


def _if(
    condition: Tensor, *, scope: GraphScope, then_branch: GraphProto, else_branch: GraphProto
) -> list[Data]:
    # Exporters branch on shapes, and the branch that is not taken need not be valid for them.
    if (taken := _number(scope, condition)) is not None:
        return scope.inline(then_branch if taken else else_branch, [])
    (first, second), captures = scope.close([then_branch, else_branch], [])
    if sequence_lengths(first.outputs) != sequence_lengths(second.outputs):
        raise Error("its branches differ in their number of outputs or in the length of a sequence")
    results = condition.reshape().results("if", *captures, regions=(first.region, second.region))
    return regrouped(results, first.outputs)


def _loop(
    limit: Tensor | None = None,
    condition: Tensor | None = None,
    *state: Data,
    scope: GraphScope,
    body: GraphProto,
) -> list[Data]:
    """The body takes (i, condition, *state) and gives (condition, *state, *rows)."""
    if not (given := limit or condition):
        raise Error("has neither a trip count nor a condition, so it never ends")
    loop = _Loop(scope, body, limit, condition or given.full(True, dtype=DType.i1), bool(condition))
    try:
        return loop.rolled(state)
    except Error as error:
        if (unrolled := loop.unrolled(state)) is not None:
            return unrolled
        raise error


class _Loop:
    def __init__(
        self, scope: GraphScope, body: GraphProto, limit: Tensor | None, going: Tensor, heeded: bool
    ) -> None:
        """Without a condition among the loop's inputs, that of the body is not `heeded`."""
        self.scope, self.body, self.heeded = scope, body, heeded
        self.limit = limit.reshape() if limit else going.full((1 << 63) - 1, dtype=DType.i64)
        self.trips = _number(scope, self.limit)
        self.going = going.reshape()
        # The counter and the condition are scalars or have one element, as the body declares.
        self.units = [(1,) * len(each.type.tensor_type.shape.dim) for each in body.input[:2]]

    def _arguments(self, i: Tensor, going: Tensor, *rest: Tensor) -> list[Tensor]:
        return [i.reshape(*self.units[0]), going.reshape(*self.units[1]), *rest]

    def rolled(self, state: Sequence[Data]) -> list[Data]:
        """As one `while`, which needs a state of fixed sizes and lengths."""
        before = [*self._arguments(self.limit, self.going), *state]
        (body,), captures = self.scope.close([self.body], before)
        after, rows = body.outputs[: len(state) + 1], body.outputs[len(state) + 1 :]
        if sequence_lengths(after) != sequence_lengths(before[1:]):
            raise Error("the length of its state, or of a sequence in it, changes with each trip")
        models = [*state, *only_tensors(rows, "its scan outputs")]
        return regrouped(self._while(body.region, flattened(state), captures), models)

    def _while(
        self, body: Region, state: Sequence[Tensor], captures: Sequence[Tensor]
    ) -> list[Tensor]:
        carried = [self.going, *state]
        zero = self.limit.full(0)

        def advance(*values: Tensor) -> list[Tensor]:
            i, *rest = self._arguments(*values)
            going, *results = i.inline(body, *rest)
            return [going.reshape(), *results]

        step = region_of(advance, [x.type for x in (zero, *carried, *captures)])
        if self.trips is not None and self._runs_every_trip(body):
            return scan(max(self.trips, 0), step, carried, *captures)[1:]
        if len(step.results) > len(carried):
            raise Error("the size of its scan outputs depends on data")
        _check_state(step, carried)
        operands = [zero, *carried, *captures, self.limit]
        types = [x.type for x in operands]
        regions = (
            region_of(
                lambda i, going, *rest: [(going | (not self.heeded)) & (i < rest[-1])], types
            ),
            region_of(lambda i, *rest: [i + 1, *i.inline(step, *rest[:-1])], types),
        )
        return zero.results("while", *operands[1:], regions=regions)[2:]

    def _runs_every_trip(self, body: Region) -> bool:
        going = body.nodes[body.results[0]]
        is_true = going.op == "constant" and bool(going.attrs["value"].data)
        stays = is_true or body.results[0] == 1
        return not self.heeded or (stays and _number(self.scope, self.going) == 1)

    def unrolled(self, state: Sequence[Data]) -> list[Data] | None:
        """For sizes that change from trip to trip, or a condition that follows from constants."""
        going = self.going
        rows: list[list[Tensor]] = []
        for trip in range(MAX_UNROLLED_TRIPS + 1):
            proceeds = _number(self.scope, going) if self.heeded else True
            if self.trips is None or proceeds is None:
                return None
            if not proceeds or trip >= self.trips:
                # Without a trip, nothing gives the shapes of the scan outputs.
                results = [*state, *(stack(column, 0) for column in zip(*rows, strict=True))]
                return results if len(results) == len(self.body.output) - 1 else None
            arguments = [*self._arguments(self.limit.full(trip), going), *state]
            condition, *results = self.scope.inline(self.body, arguments)
            going, *row = only_tensors(
                [condition, *results[len(state) :]], "its condition and scan outputs"
            )
            rows.append(row)
            state = results[: len(state)]
        return None


def _oriented(x: Tensor, backward: int) -> Tensor:
    return x.reverse([0]) if backward else x


def _scan(
    *inputs: Tensor,
    scope: GraphScope,
    body: GraphProto,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Tensor]:
    if not 0 < num_scan_inputs <= len(inputs):
        raise Error(f"cannot scan {num_scan_inputs} of {len(inputs)} inputs")
    carried, zeros = len(inputs) - num_scan_inputs, (0,) * num_scan_inputs
    state = inputs[:carried]
    ways = zip(
        inputs[carried:], scan_input_axes or zeros, scan_input_directions or zeros, strict=True
    )
    xs = [_oriented(move_axis(x, axis, 0), backward) for x, axis, backward in ways]
    if len(lengths := {x.shape[0] for x in xs}) > 1:
        raise Error(f"the scanned inputs have the lengths {sorted(lengths)}")
    (closed,), captures = scope.close([body], [*state, *(x.full(0, x.shape[1:]) for x in xs)])
    only_tensors(closed.outputs, "the outputs of its body")

    def advance(i: Tensor, *values: Tensor) -> list[Tensor]:
        rows = (row_of(x, i) for x in values[carried : len(inputs)])
        first, *rest = *values[:carried], *rows, *values[len(inputs) :]
        return first.inline(closed.region, *rest)

    step = region_of(advance, [COUNTER, *(x.type for x in (*state, *xs, *captures))])
    results = scan(lengths.pop(), step, state, *xs, *captures)
    zeros = (0,) * (len(results) - carried)
    ways = zip(
        results[carried:], scan_output_axes or zeros, scan_output_directions or zeros, strict=True
    )
    return results[:carried] + [move_axis(_oriented(y, back), 0, axis) for y, axis, back in ways]


OPS: Table = {"If": _if, "Loop": _loop, "Scan": _scan}
