"""A comparison as one HTML page. Its data is JSON, which the script shows only as text."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from eqsat.extract.formats.labels import node_label, used_nodes
from eqsat.extract.solvers.traversal import reach
from eqsat.ir.module import Module
from eqsat.ir.snapshot import Snapshot

_MOST_LINES = 4000
_LONGEST_LINE = 400
_MOST_CLASSES = 2000
_MOST_UNUSED_NODES = 4  # of one e-class


def write_page(
    table: list[list[str]], rows: list[Any], programs: Sequence[Module], egraph: Snapshot
) -> str:
    used = [used_nodes(egraph, program.entry.body) for program in programs]
    data = {
        "name": programs[0].entry.name,
        "table": table,
        "rows": rows,
        "programs": [_lines(str(program)) for program in programs],
        "size": {"classes": len(egraph.classes), "nodes": egraph.node_count},
        "roots": egraph.roots,
        "classes": _classes(egraph, used),
    }
    folder = files("eqsat.comparison")
    page, style, script = (
        folder.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    page = page.replace("/* style */", style).replace("/* script */", script)
    return page.replace("/* data */", json.dumps(data).replace("<", "\\u003c"))


def _lines(text: str) -> list[str]:
    lines = text.splitlines()
    half = _LONGEST_LINE // 2
    shown = [
        line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
        for line in lines[:_MOST_LINES]
    ]
    rest = len(lines) - len(shown)
    return [*shown, f"// and {rest:,} more lines"] if rest else shown


def _classes(egraph: Snapshot, used: list[set[tuple[int, int]]]) -> dict[int, Any]:
    """Those nearest to the results, along e-nodes that are shown."""

    used_by_any = set().union(*used)

    def shown(eclass: int) -> list[int]:
        chosen = [p for p in range(len(egraph.classes[eclass])) if (eclass, p) in used_by_any]
        others = [
            place
            for place, node in enumerate(egraph.classes[eclass])
            if place not in chosen and eclass not in node.operands
        ]
        return chosen + others[:_MOST_UNUSED_NODES]

    def children(eclass: int) -> list[int]:
        return [
            child for place in shown(eclass) for child in egraph.classes[eclass][place].operands
        ]

    def described(eclass: int) -> dict[str, Any]:
        members = egraph.classes[eclass]
        nodes = [
            {
                "label": node_label(members[place]),
                "children": members[place].operands,
                "programs": [n for n, each in enumerate(used) if (eclass, place) in each],
            }
            for place in shown(eclass)
        ]
        return {"type": str(members[0].type), "nodes": nodes, "hidden": len(members) - len(nodes)}

    return {eclass: described(eclass) for eclass in reach(egraph.roots, children)[:_MOST_CLASSES]}
