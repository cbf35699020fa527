"""Writes the table of ops in stablehlo.md from the registry: `python docs/list_ops.py`."""

import re
from collections import defaultdict
from pathlib import Path

from eqsat.errors import Error
from eqsat.ir import ops
from eqsat.ir.types import DType, TensorType
from eqsat.mlir.read import ops as readers
from eqsat.mlir.read.names import PASSED_THROUGH
from eqsat.mlir.read.ops.custom_calls import TARGETS

PAGE = Path(__file__).with_name("stablehlo.md")
TABLE = re.compile(r"(?<=<!-- Written by list_ops.py -->\n)(?:\|.*\n)*")
KINDS = {
    DType.i1: "`i1`",
    DType.i32: "signed",
    DType.ui32: "unsigned",
    DType.f32: "float",
    DType.complex64: "complex",
}
FAMILIES = {
    "Sources": ops.sources,
    "Layout": ops.layout,
    "Indexing": ops.indexing,
    "Contractions": ops.contraction,
    "Windows": ops.windows,
    "With a body": ops.bodies,
    "Algorithms": ops.numerical,
    "Linear algebra": ops.linear_algebra,
    "Control": ops.control,
}
READ_ONLY = {
    "Inlined": readers.calls,
    "Made static": readers.dynamic,
    "Folded, on sizes": readers.shapes,
}


def accepts(op, dtype):
    try:
        op.result_type([TensorType((), dtype)] * op.arity, op.bind({}))
    except Error:
        return False
    return True


def rows():
    table = defaultdict(list)
    for op in ops.elementwise.OPS:
        is_plain = not op.attributes and op.name != "select"
        kinds = [kind for dtype, kind in KINDS.items() if is_plain and accepts(op, dtype)]
        on = f", on {', '.join(kinds)}" if 0 < len(kinds) < len(KINDS) else ""
        table[f"Elementwise{on}"].append(op.mlir)
    table = dict(sorted(table.items()))
    table |= {title: [op.mlir for op in family.OPS] for title, family in FAMILIES.items()}
    table |= {title: list(family.READERS) for title, family in READ_ONLY.items()}
    table["Rewritten into the above"] = sorted(
        readers.READERS.keys() - readers.custom_calls.READERS
    )
    table["Custom calls that are understood"] = [f"@{target}" for target in TARGETS]
    table["Composites that are understood"] = [
        f"eqsat.{op.name}" for op in ops.linear_algebra.OPS if not op.mlir
    ]
    table["Calls of LAPACK that are understood"] = list(readers.lapack.ROUTINES)
    table["Passed through"] = ["stablehlo.custom_call", *PASSED_THROUGH]
    listed = {None}
    for title, names in table.items():
        new = [name for name in dict.fromkeys(names) if name not in listed]
        listed.update(new)
        yield title, [name.removeprefix("stablehlo.") for name in new]


def updated(page):
    lines = [f"| {title} | {', '.join(f'`{n}`' for n in names)} |\n" for title, names in rows()]
    return TABLE.sub("".join(["| Kind | Ops |\n|---|---|\n", *lines]), page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
