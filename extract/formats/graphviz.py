"""An e-graph in Graphviz's dot language."""

from __future__ import annotations

from eqsat.extract.formats.labels import node_label, used_nodes
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot


def write_dot(snapshot: Snapshot, chosen: Region) -> str:
    """The e-graph as dot text: a cluster for each e-class, with `chosen`'s e-nodes filled."""
    used = used_nodes(snapshot, chosen)
    lines = ["digraph egraph {", "  compound=true; newrank=true; node [shape=box]"]
    edges = []
    for eclass, nodes in enumerate(snapshot.classes):
        style = "bold" if eclass in snapshot.roots else "dashed"
        lines.append(f"  subgraph cluster_{eclass} {{")
        lines.append(f"    label={_quoted(str(nodes[0].type))}; style={style}")
        for position, node in enumerate(nodes):
            name = f"n{eclass}_{position}"
            fill = ", style=filled, fillcolor=lightblue" if (eclass, position) in used else ""
            lines.append(f"    {name} [label={_quoted(node_label(node))}{fill}]")
            for operand in node.operands:
                head = f" [lhead=cluster_{operand}]" if operand != eclass else ""
                edges.append(f"  {name} -> n{operand}_0{head}")
        lines.append("  }")
    return "\n".join([*lines, *edges, "}\n"])


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
