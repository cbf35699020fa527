"""How each op is written between its name and its types."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from eqsat.ir.axes import inverse
from eqsat.ir.graph import Attrs
from eqsat.ir.ops import OPS
from eqsat.mlir.syntax import fields


def commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{commas(value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _keywords(**names: str) -> Callable[[list[str], Attrs], str]:
    """The operands, and then each keyword with the attribute that it stands for."""

    def write(operands: list[str], attrs: Attrs) -> str:
        keywords = (f"{keyword} = {_value(attrs[name])}" for keyword, name in names.items())
        return f" {commas([*operands, *keywords])}"

    return write


def _slice(operands: list[str], attrs: Attrs) -> str:
    ranges = zip(attrs["start"], attrs["limit"], attrs["stride"], strict=True)
    parts = (f"{low}:{high}" + (f":{step}" if step != 1 else "") for low, high, step in ranges)
    return f" {operands[0]} [{commas(parts)}]"


def _dot(operands: list[str], attrs: Attrs) -> str:
    items = list(operands)
    if attrs["batch"][0]:
        items.append("batching_dims = {} x {}".format(*map(list, attrs["batch"])))
    items.append("contracting_dims = {} x {}".format(*map(list, attrs["contract"])))
    if attrs["precision"] != "DEFAULT":
        items.append(f"precision = [{commas([attrs['precision']] * 2)}]")
    if attrs["algorithm"]:
        items.append(f"algorithm = {attrs['algorithm']}")
    return f" {commas(items)}"


def _padding(attrs: Attrs) -> list[list[int]]:
    return [list(pair) for pair in zip(attrs["low"], attrs["high"], strict=True)]


def _convolution(operands: list[str], attrs: Attrs) -> str:
    layouts = []
    for name, letters in fields.LAYOUTS.items():
        labels = [*letters, *range(len(attrs[name]) - 2)]
        layouts.append(f"[{commas(labels[role] for role in inverse(attrs[name]))}]")
    window = {
        "stride": list(attrs["stride"]),
        "pad": _padding(attrs),
        "lhs_dilate": list(attrs["base_dilation"]),
        "rhs_dilate": list(attrs["window_dilation"]),
    }
    extras = [
        f"{role}_group_count = {attrs[f'{role}_groups']} : i64" for role in ("batch", "feature")
    ]
    if attrs["precision"] != "DEFAULT":
        precision = f"#stablehlo<precision {attrs['precision']}>"
        extras.append(f"precision_config = [{precision}, {precision}]")
    return (
        "({}) dim_numbers = {}x{}->{}, ".format(commas(operands), *layouts)
        + f"window = {{{commas(f'{key} = {value}' for key, value in window.items() if value)}}} "
        + f"{{{commas(extras)}}}"
    )


def _reduce(operands: list[str], attrs: Attrs) -> str:
    return (
        f"({operands[0]} init: {operands[1]}) applies {OPS[attrs['combiner']].mlir} "
        f"across dimensions = {list(attrs['axes'])}"
    )


def _compare(operands: list[str], attrs: Attrs) -> str:
    order = ["TOTALORDER"] if attrs["order"] == "total" else []
    return f" {commas([attrs['direction'], *operands, *order])}"


def _reduce_precision(operands: list[str], attrs: Attrs) -> str:
    return f" {operands[0]}, format = e{attrs['exponent_bits']}m{attrs['mantissa_bits']}"


OPERANDS_ONLY = _keywords()
PRETTY: dict[str, Callable[[list[str], Attrs], str]] = {
    "iota": _keywords(dim="axis"),
    "transpose": _keywords(dims="permutation"),
    "broadcast": _keywords(dims="axes"),
    "reverse": _keywords(dims="axes"),
    "concatenate": _keywords(dim="axis"),
    "pad": _keywords(low="low", high="high", interior="interior"),
    "dynamic_slice": _keywords(sizes="sizes"),
    "fft": _keywords(type="kind", length="length"),
    "cholesky": _keywords(lower="lower"),
    "random_bits": _keywords(algorithm="algorithm"),
    "top_k": lambda operands, attrs: f"({operands[0]}, k = {attrs['k']})",
    "slice": _slice,
    "dot": _dot,
    "convolution": _convolution,
    "reduce": _reduce,
    "compare": _compare,
    "reduce_precision": _reduce_precision,
}


def _array(values: Sequence[int]) -> str:
    return f"array<i64: {commas(values)}>" if values else "array<i64>"


def _numbers(kind: str, names: Sequence[str], attrs: Attrs) -> str:
    values = attrs["window"], attrs["collapsed"], *attrs["batch"], attrs["index_map"]
    pairs = zip(names, (*values, attrs["index_axis"]), strict=True)
    return f"#stablehlo.{kind}<{commas(f'{k} = {_value(v)}' for k, v in pairs if v != ())}>"


def _gather(attrs: Attrs) -> dict[str, object]:
    return {
        "dimension_numbers": _numbers("gather", fields.GATHER, attrs),
        "indices_are_sorted": attrs["sorted"],
        "slice_sizes": _array(attrs["sizes"]),
    }


def _scatter(attrs: Attrs) -> dict[str, object]:
    return {
        "indices_are_sorted": attrs["sorted"],
        "scatter_dimension_numbers": _numbers("scatter", fields.SCATTER, attrs),
        "unique_indices": attrs["unique"],
    }


def _window(attrs: Attrs) -> dict[str, object]:
    written: dict[str, object] = {"window_dimensions": _array(attrs["window"])}
    for name in ("stride", "base_dilation", "window_dilation"):
        if set(attrs.get(name, ())) - {1}:
            written["window_strides" if name == "stride" else f"{name}s"] = _array(attrs[name])
    if any(attrs["low"] + attrs["high"]):
        written["padding"] = f"dense<{_padding(attrs)}> : tensor<{len(attrs['low'])}x2xi64>"
    return written


def _triangular_solve(attrs: Attrs) -> dict[str, object]:
    return {
        "left_side": attrs["left"],
        "lower": attrs["lower"],
        "transpose_a": f"#stablehlo<transpose {attrs['transpose']}>",
        "unit_diagonal": attrs["unit_diagonal"],
    }


# The ops that are written in generic form, with their properties.
GENERIC: dict[str, Callable[[Attrs], dict[str, object]]] = {
    "gather": _gather,
    "scatter": _scatter,
    "scatter_with": _scatter,
    "reduce_with": lambda attrs: {"dimensions": _array(attrs["axes"])},
    "reduce_window": _window,
    "reduce_window_with": _window,
    "select_and_scatter": _window,
    "sort": lambda attrs: {"dimension": f"{attrs['axis']} : i64", "is_stable": attrs["stable"]},
    "triangular_solve": _triangular_solve,
    "if": lambda _: {},
    "case": lambda _: {},
    "barrier": lambda _: {},
}


def properties(op: str, attrs: Attrs) -> str:
    entries = commas(f"{name} = {_value(value)}" for name, value in GENERIC[op](attrs).items())
    return entries and f" <{{{entries}}}>"
