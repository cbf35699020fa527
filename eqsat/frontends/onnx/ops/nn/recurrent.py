"""RNN, GRU and LSTM. The inputs of all steps are multiplied at once, before the loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.control import COUNTER, scan
from eqsat.frontends.onnx.ops.elementwise import relu
from eqsat.frontends.onnx.ops.operands import Table, choose, move_axis
from eqsat.ir.building.slicing import row_of
from eqsat.ir.building.tensor import Tensor, region_of, stack
from eqsat.ir.types import DType

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "Sigmoid": lambda x: x.op("logistic"),
    "Tanh": lambda x: x.op("tanh"),
    "Relu": relu,
}
_DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


def _affine(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    y = x.op("dot", weights, batch=((), ()), contract=((len(x.shape) - 1,), (1,)))
    return y + bias.broadcast_to(y.shape)


def _parts(x: Tensor, number: int, axis: int = 0) -> list[Tensor]:
    size, rest = divmod(x.shape[axis], number)
    if rest:
        raise Error(f"{x.type} does not hold {number} gates")
    return [x.slice(axis, part * size, (part + 1) * size) for part in range(number)]


@dataclass(frozen=True)
class _Step:
    """What a cell reads in one step of one direction."""

    x: Tensor  # the input's share of each gate
    weights: Tensor
    bias: Tensor
    peepholes: Sequence[Tensor]
    activations: Sequence[Callable[[Tensor], Tensor]]
    linear_before_reset: int

    def gates(self, h: Tensor) -> Tensor:
        return self.x + _affine(h, self.weights, self.bias)


def _rnn(step: _Step, h: Tensor) -> list[Tensor]:
    (f,) = step.activations
    return [f(step.gates(h))]


def _gru(step: _Step, h: Tensor) -> list[Tensor]:
    f, g = step.activations
    inputs, weights, biases = _parts(step.x, 3, 1), _parts(step.weights, 3), _parts(step.bias, 3)
    update, reset = (f(inputs[k] + _affine(h, weights[k], biases[k])) for k in range(2))
    if step.linear_before_reset:
        recurrent = reset * _affine(h, weights[2], biases[2])
    else:
        recurrent = _affine(reset * h, weights[2], biases[2])
    return [(h.like(1) - update) * g(inputs[2] + recurrent) + update * h]


def _lstm(step: _Step, h: Tensor, c: Tensor) -> list[Tensor]:
    f, g, squash = step.activations
    *gates, candidate = _parts(step.gates(h), 4, 1)

    def gate(index: int, c: Tensor) -> Tensor:
        peeps = (c * _parts(each, 3)[index].broadcast_to(c.shape) for each in step.peepholes)
        return f(sum(peeps, gates[index]))

    c = gate(2, c) * c + gate(0, c) * g(candidate)
    return [gate(1, c) * squash(c), c]


def _recur(
    cell: Callable[..., list[Tensor]],
    usual_activations: tuple[str, ...],
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str,
    hidden_size: int = 0,
    activations: tuple[str, ...] = (),
    layout: int = 0,
    linear_before_reset: int = 0,
    round_state: Callable[[Tensor], Tensor] = lambda h: h,
) -> list[Tensor]:
    """`round_state` gives the hidden state as a quantized cell reads it."""
    ways, each_way = choose("direction", direction, _DIRECTIONS), len(usual_activations)
    functions = [
        choose("activation", a, _ACTIVATIONS) for a in activations or usual_activations * 2
    ]
    x = x.swap_axes(0, 1) if layout else x
    (trips, batch, _), (directions, width, hidden) = x.shape, r.shape
    if hidden_size not in (0, hidden) or directions != len(ways):
        raise Error(f"hidden_size and direction do not fit {r.type}")
    bias = bias or x.full(0, (directions, 2 * width))
    initials = [initial_h, initial_c][: 2 if cell is _lstm else 1]
    ends = lengths.convert(DType.i64) if lengths else x.full(trips, (batch,), DType.i64)
    carried = len(initials)

    def advance(way: int, i: Tensor, *values: Tensor) -> list[Tensor]:
        state, (xs, ends, weights, bias, *peepholes) = values[:carried], values[carried:]
        time = i.like(trips - 1) - i if ways[way] else i
        own = functions[way * each_way : (way + 1) * each_way]
        step = _Step(row_of(xs, time), weights, bias, peepholes, own, linear_before_reset)
        new = cell(step, round_state(state[0]), *state[1:])
        if not lengths:
            return [*new, new[0]]
        active = (ends > time).broadcast(new[0].shape, [0])
        return [*map(active.select, new, state), active.select(new[0], 0)]

    runs = []
    for way, backward in enumerate(ways):
        state = [s.at(layout, way) if s else x.full(0, (batch, hidden)) for s in initials]
        input_bias, state_bias = _parts(bias.at(0, way), 2)
        captures = [_affine(x, w.at(0, way), input_bias), ends, r.at(0, way), state_bias]
        captures += [peepholes.at(0, way)] if peepholes else []
        types = [COUNTER, *(each.type for each in (*state, *captures))]
        *state, ys = scan(trips, region_of(partial(advance, way), types), state, *captures)
        if lengths:  # ONNX Runtime ends an empty sequence in zeros, not in its initial state
            state = [(ends > 0).broadcast(s.shape, [0]).select(s, 0) for s in state]
        runs.append([ys.reverse([0]) if backward else ys, *state])
    outputs, *finals = zip(*runs, strict=True)
    y = stack(outputs, 1)
    return [move_axis(y, 2, 0) if layout else y, *(stack(each, layout) for each in finals)]


OPS: Table = {
    "RNN": partial(_recur, _rnn, ("Tanh",)),
    "GRU": partial(_recur, _gru, ("Sigmoid", "Tanh")),
    "LSTM": partial(_recur, _lstm, ("Sigmoid", "Tanh", "Tanh")),
}
