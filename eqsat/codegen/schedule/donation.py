"""Buffer donation: a result that is an argument with some elements replaced is updated in place.

The program first copies the argument into the result, unless the caller gave one array for both.
From then on the result stands for the argument, and may be overwritten.

Example: for cache = update(cache, row, i), a call with out=cache writes one row.
"""

from __future__ import annotations

from eqsat.codegen.schedule.fusion import updated_operands
from eqsat.codegen.schedule.memory import Layout
from eqsat.ir.graph import Region

_FEWEST_BYTES = 1 << 12


def layout_with_donors(region: Region, threads: int) -> tuple[Layout, dict[int, int]]:
    """The layout of a whole program, and the result that each donated parameter becomes."""
    found = ((_updated_parameter(region, x), number) for number, x in enumerate(region.results))
    donors = {parameter: number for parameter, number in found if parameter is not None}
    while True:
        layout = Layout(region, threads, donors)
        kept = {x: number for x, number in donors.items() if layout.returned_parameter(number) == x}
        if kept == donors:
            return layout, donors
        donors = kept


def _updated_parameter(region: Region, value: int) -> int | None:
    is_updated = False
    while (node := region.nodes[value]).op != "parameter":
        if node.op == "project" and node.attrs["index"] < updated_operands(
            owner := region.nodes[node.operands[0]]
        ):
            value, is_updated = owner.operands[node.attrs["index"]], True
        elif node.op in ("dynamic_update_slice", "reshape"):
            value, is_updated = node.operands[0], is_updated or node.op != "reshape"
        else:
            return None
    return value if is_updated and node.tensor.bytes >= _FEWEST_BYTES else None
