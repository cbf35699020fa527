"""Canonical numbering of e-classes by content, so that no later choice depends on egglog's ids."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.ops import OPS
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Ints


class Unlabelled(NamedTuple):
    op: str
    attrs: Attrs
    operands: Sequence[int]
    eclass: int


def label(nodes: Sequence[Unlabelled], region: Region, inputs: Sequence[int]) -> Snapshot:
    """The snapshot of `nodes`, numbered bottom-up by height, then op, attributes and operands."""
    labels: dict[int, int] = {}
    classes: list[list[Node]] = []
    attrs_text = cache(repr)

    def content(node: Unlabelled) -> tuple[str, str, Ints]:
        return node.op, attrs_text(node.attrs), tuple(labels[each] for each in node.operands)

    users: defaultdict[int, list[int]] = defaultdict(list)
    for position, node in enumerate(nodes):
        for operand in node.operands:
            users[operand].append(position)
    missing = [len(node.operands) for node in nodes]
    level = [node for node in nodes if not node.operands]
    while level:
        keyed = sorted(((content(node), node) for node in level), key=lambda pair: pair[0])
        level = []
        for (op, _, operands), node in keyed:
            if node.eclass in labels:
                type = classes[labels[node.eclass]][0].type
            else:
                type = OPS[op].result_type([classes[each][0].type for each in operands], node.attrs)
                labels[node.eclass] = len(classes)
                classes.append([])
                for user in users[node.eclass]:
                    missing[user] -= 1
                    if not missing[user]:
                        level.append(nodes[user])
            classes[labels[node.eclass]].append(Node(op, operands, node.attrs, type))

    eclass_of = [labels[inputs[value]] for value in range(len(region.nodes))]
    origin = tuple(
        (eclass, Node(node.op, tuple(eclass_of[v] for v in node.operands), node.attrs, node.type))
        for eclass, node in zip(eclass_of, region.nodes, strict=True)
    )
    roots = tuple(eclass_of[result] for result in region.results)
    return Snapshot(region.parameters, tuple(map(tuple, classes)), roots, origin)
