"""What a name in a graph stands for, the walk over subgraphs, and the error of a refused graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

from onnx import GraphProto, NodeProto

from eqsat.errors import Error
from eqsat.frontends.onnx.sequence import Data


class Failed(Enum):
    """Stands for the result of a refused node, so that the nodes after it are still checked."""

    FAILED = 0


_T = TypeVar("_T")
FAILED = Failed.FAILED
Value: TypeAlias = Data | Failed | None  # None for an optional input that is left out


class Refusal(Error):
    def __init__(self, problems: Sequence[str]) -> None:
        self.problems = list(problems)
        lines = [f"{len(problems)} problems:", *problems] if len(problems) > 1 else problems
        super().__init__("\n  ".join(lines))


def each_graph(graphs: Iterable[GraphProto], read: Callable[[GraphProto], _T]) -> list[_T]:
    """A refusal has the problems of them all."""
    results, problems = [], []
    for graph in graphs:
        try:
            results.append(read(graph))
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(problems)
    return results


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nested_graphs(graph: GraphProto) -> list[GraphProto]:
    """The graph and all those within it."""
    return [graph, *(inner for node in nested_nodes(graph) for inner in subgraphs(node))]


def only_dequantized(graph: GraphProto) -> set[str]:
    """The initializers of which nothing but DequantizeLinear sees the element type."""
    others = (node for node in nested_nodes(graph) if node.op_type != "DequantizeLinear")
    seen = {name for node in others for name in node.input}
    seen |= {output.name for each in nested_graphs(graph) for output in each.output}
    return {tensor.name for tensor in graph.initializer} - seen


def nested_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        for inner in subgraphs(node):
            yield from nested_nodes(inner)
