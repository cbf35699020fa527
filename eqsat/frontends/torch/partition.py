"""Divides a graph into native segments and the nodes that PyTorch runs between them.

A segment ends only where PyTorch needs one of its values. A view belongs to no segment: each reader
takes the tensor beneath it and makes the view itself. So no view is ever copied, and PyTorch gets
views that alias and are strided just as it traced them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from eqsat.errors import Error
from eqsat.frontends.torch.decompositions import name_of
from eqsat.frontends.torch.layouts import Traced
from eqsat.frontends.torch.translation import Translation, is_projection, is_settled, translate

# In PyTorch their result may have more storage than elements, which `as_strided` can read.
_KEEP_STORAGE = {"copy", "empty_strided", "select_scatter", "slice_scatter"}


@dataclass(eq=False)
class Segment:
    """Nodes for one native program. The dicts are ordered sets."""

    nodes: dict[Any, None] = field(default_factory=dict)
    inputs: dict[Any, None] = field(default_factory=dict)
    outputs: dict[Any, None] = field(default_factory=dict)


class Partition:
    """`steps` are segments and single nodes, in the order in which to run them."""

    def __init__(self, graph: Any, traced: Traced, report: Callable[[Any, str], None]) -> None:
        """`report` gets each op that is left to PyTorch, with the reason."""
        self.translations: dict[Any, Translation] = {}
        self.steps: list[Any] = []
        self._traced = traced
        self._open = Segment()
        self._homes: dict[Any, Segment] = {}
        self._views: set[Any] = set()
        self._views_made: set[Any] = set()
        calls = [node for node in graph.nodes if node.op == "call_function"]
        self._mutates = any(map(_mutates, calls))
        self._reads_storage = any("as_strided" in name_of(node.target) for node in calls)
        for node in calls:
            if not is_settled(node, traced):
                self._place(node, report)
        self._provide(graph.output_node().all_input_nodes)
        self.steps = [s for s in self.steps if not isinstance(s, Segment) or s.outputs]

    def _place(self, node: Any, report: Callable[[Any, str], None]) -> None:
        if is_projection(node):
            self._place_projection(node, node.args[0])
            return
        try:
            self.translations[node] = self._translated(node)
        except Error as error:
            report(node.target, error.message)
            self._provide(node.all_input_nodes)
            self.steps.append(node)
            return
        if node.target.is_view:
            self._views.add(node)
        else:
            self._include(node)
            self._homes[node] = self._open

    def _translated(self, node: Any) -> Translation:
        if self._mutates:
            raise Error("its graph writes to a tensor in place")
        if self._reads_storage and name_of(node.target) in _KEEP_STORAGE:
            raise Error("its graph reads a tensor's storage")
        return translate(node, self._traced)

    def _place_projection(self, node: Any, whole: Any) -> None:
        if whole in self._views:
            self._views.add(node)
        elif home := self._homes.get(whole):
            home.nodes[node] = None
            self._homes[node] = home
        else:
            self.steps.append(node)

    def _include(self, node: Any) -> None:
        """Adds a node to the open segment, with the views that it reads."""
        segment = self._open
        for operand in self.translations[node].operands:
            base, views = self._beneath(operand)
            if base not in segment.nodes:
                segment.inputs[base] = None
                self._export(base)
            segment.nodes.update(dict.fromkeys(views))
        segment.nodes[node] = None

    def _provide(self, nodes: Iterable[Any]) -> None:
        """Makes PyTorch's tensors of these nodes."""
        for node in nodes:
            base, views = self._beneath(node)
            if self._homes.get(base) is self._open:
                self.steps.append(self._open)
                self._open = Segment()
            self._export(base)
            self.steps += [view for view in views if view not in self._views_made]
            self._views_made.update(views)

    def _export(self, node: Any) -> None:
        if node in self._homes and self._traced[node] is not None:
            self._homes[node].outputs[node] = None

    def _beneath(self, node: Any) -> tuple[Any, list[Any]]:
        """The node that is no view, and the views from there to this one."""
        views = []
        while node in self._views:
            views.append(node)
            node = node.args[0]
        return node, views[::-1]


def _mutates(node: Any) -> bool:
    schema = getattr(node.target, "_schema", None)
    return schema is not None and bool(schema.is_mutable)
