"""Causal attention in sections of queries, each with only the keys that it can see.

Example: of 1,024 queries, the first 256 need 256 keys, the next 512, and so on: 5/8 of the work.

A section keeps at least one hidden key, which stands for the others in a row's maximum and sum.
The values of the skipped keys are still multiplied by 0 once, so that NaN and infinities spread.
"""

from __future__ import annotations

from eqsat.ir.axes import other_axes
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node
from eqsat.optimizer.offers.causal.hidden import Fill, Hidden, HiddenParts
from eqsat.optimizer.offers.causal.places import Place, operand_places
from eqsat.optimizer.offers.offer import Offers

# The second takes masks that hide a key only if its score is finite.
CAUSAL, CAUSAL_IF_FINITE = "skip_hidden_keys", "skip_outweighed_keys"
_NAMES = {True: CAUSAL, False: CAUSAL_IF_FINITE}
_FEWEST_QUERIES, _MANY_QUERIES = 512, 2048
_KEY_STEP = 16
_LEAST_SAVING = 0.2
_DEEPEST = 48
_NEUTRAL = {(Fill.LOWEST, "maximum"), (Fill.ZERO, "add"), (Fill.ZERO, "maximum")}


def offer_causal_sections(offers: Offers) -> None:
    region, parts = offers.region, HiddenParts(offers.region)
    for value, node in enumerate(region.nodes):
        if node.op == "dot" and node.tensor.dtype.is_float and not node.attrs["algorithm"]:
            for side in (0, 1):
                _offer(offers, parts, value, side)


def _offer(offers: Offers, parts: HiddenParts, value: int, side: int) -> None:
    """Offers the sections of a dot whose operand on this side is the weights of the values."""
    dot = offers.region.nodes[value]
    shape, summed = offers.tensor(dot.operands[side]).shape, dot.attrs["contract"][side]
    free = other_axes(len(shape), dot.attrs["batch"][side] + summed)
    long = [axis for axis in free if shape[axis] >= _FEWEST_QUERIES]
    if len(summed) != 1 or not long or 0 in shape or not dot.tensor.size:
        return
    weights = Place(dot.operands[side], long[-1], summed[0])
    if not (hidden := parts.of(weights)) or hidden.fill is not Fill.ZERO:
        return
    name, queries, keys = _NAMES[hidden.is_exact], shape[long[-1]], shape[summed[0]]
    count = 8 if queries >= _MANY_QUERIES else 4
    sections = [
        _Section(
            offers, parts, hidden, range(queries * n // count, queries * (n + 1) // count), keys
        )
        for n in range(count)
    ]
    work = sum(len(each.rows) * each.columns for each in sections)
    if name not in offers.builtins or work > (1 - _LEAST_SAVING) * queries * keys:
        return

    def offer(value: int, axis: int, pieces: list[Tensor]) -> None:
        offers.offer(value, pieces[0].op("concatenate", *pieces[1:], axis=axis), [name])

    before = dot.tensor.rank - len(free) if side else len(dot.attrs["batch"][0])
    offer(value, before + free.index(long[-1]), [x.product(dot, side, weights) for x in sections])
    # The maxima and sums of rows may have other readers, which would keep the whole scores.
    matrices = {x.value: x for x in sections[0].made if x.row is not None and x.column is not None}
    for reader, node in enumerate(offers.region.nodes):
        matrix = matrices.get(node.operands[0]) if node.op == "reduce" else None
        if matrix and node.attrs["axes"] == (matrix.column,):
            assert matrix.row is not None and matrix.column is not None
            axis = matrix.row - (matrix.row > matrix.column)
            if all(each.can_shorten(node, matrix) for each in sections):
                offer(reader, axis, [each.piece(Place(reader, axis, None)) for each in sections])


class _Section:
    """Computes values for some rows only, and for the first `columns` of all the `keys`."""

    def __init__(
        self, offers: Offers, parts: HiddenParts, hidden: Hidden, rows: range, keys: int
    ) -> None:
        needed = max(1, rows.stop + hidden.offset + 1)
        self.rows, self.columns = rows, min(keys, needed + -needed % _KEY_STEP)
        self.made: dict[Place, Tensor] = {}
        self._offers, self._parts, self._keys = offers, parts, keys
        self._is_exact = hidden.is_exact

    def product(self, dot: Node, side: int, weights: Place) -> Tensor:
        """With the weights on the left, so that the backend can take them a few rows at a time."""
        axes = {role: dot.attrs[role][:: -1 if side else 1] for role in ("batch", "contract")}
        (_, batch), (_, (summed,)) = axes.values()
        values = self._offers.tensor(dot.operands[1 - side])
        visible = values.slice(summed, 0, self.columns)
        seen = self.piece(weights).op("dot", visible, **{**dot.attrs, **axes})
        free, rank = other_axes(len(values.shape), (*batch, summed)), len(seen.shape)
        leading, last = range(len(batch)), range(rank - len(free), rank)
        if self.columns < self._keys:
            zeros = values.slice(summed, self.columns, self._keys).convert(seen.dtype) * 0
            rest = zeros.op("reduce", zeros.full(0), axes=(summed,), combiner="add")
            rest = rest.transpose(axis - (axis > summed) for axis in batch + free)
            seen += rest.broadcast(seen.shape, [*leading, *last])
        return seen.transpose([*leading, *last, *range(len(batch), last.start)]) if side else seen

    def can_shorten(self, reduce: Node, operand: Place) -> bool:
        """Whether a reduction over the keys gives the same on this section's columns."""
        hidden = self._parts.of(operand)
        if not hidden or (hidden.fill, reduce.attrs["combiner"]) not in _NEUTRAL:
            return False
        has_hidden_key = self.columns == self._keys or self.columns > self.rows.stop + hidden.offset
        is_of_keys = self._offers.tensor(operand.value).shape[reduce.attrs["axes"][0]] == self._keys
        return is_of_keys and has_hidden_key and (hidden.is_exact or not self._is_exact)

    def piece(self, place: Place, depth: int = 0) -> Tensor:
        if place not in self.made:
            is_cut = place.row is not None and depth < _DEEPEST
            made = self._from_pieces(place, depth + 1) if is_cut else None
            self.made[place] = made or self._sliced(place)
        return self.made[place]

    def _sliced(self, place: Place) -> Tensor:
        x = self._offers.tensor(place.value)
        if place.row is not None:
            x = x.slice(place.row, self.rows.start, self.rows.stop)
        if place.column is not None:
            x = x.slice(place.column, 0, self.columns)
        return self._whole_splat(place, x) or x

    def _whole_splat(self, place: Place, like: Tensor) -> Tensor | None:
        literal = self._offers.tensor(place.value).literal
        return like.full(literal.data, like.shape) if literal and literal.is_splat else None

    def _from_pieces(self, place: Place, depth: int) -> Tensor | None:
        region = self._offers.region
        node = region.nodes[place.value]
        if node.op == "reduce":
            return self._reduced(node, place, depth)
        if node.op == "dot":
            return self._scores(node, place)
        if not (operands := operand_places(region, place)):
            return None
        first, *others = (self.piece(each, depth) for each in operands)
        shape = {"shape": self._sliced(place).shape} if "shape" in node.attrs else {}
        return first.op(node.op, *others, **{**node.attrs, **shape})

    def _reduced(self, node: Node, place: Place, depth: int) -> Tensor | None:
        (x, init), axes = node.operands, node.attrs["axes"]
        if len(axes) != 1 or place.column is not None or place.row is None:
            return None
        operand = Place(x, place.row + (place.row >= axes[0]), axes[0])
        if not self.can_shorten(node, operand):
            return None
        return self.piece(operand, depth).op("reduce", self._offers.tensor(init), **node.attrs)

    def _scores(self, dot: Node, place: Place) -> Tensor | None:
        """A product whose free axes are the rows and the columns, from slices of its operands."""
        if place.row is None or place.column is None:
            return None
        operands, first = [], len(dot.attrs["batch"][0])
        if min(place.row, place.column) < first:
            return None
        for side, value in enumerate(dot.operands):
            taken = dot.attrs["batch"][side] + dot.attrs["contract"][side]
            free = other_axes(len(self._offers.tensor(value).shape), taken)
            own = dict(enumerate(free, first))
            operands.append(self._sliced(Place(value, own.get(place.row), own.get(place.column))))
            first += len(free)
        return operands[0].op("dot", operands[1], **dot.attrs)
