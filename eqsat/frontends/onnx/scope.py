"""Builds the nodes of a graph or a function in turn, and gathers all that cannot be built."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from onnx import FunctionProto, GraphProto, NodeProto

from eqsat.errors import Error, TooLarge, count
from eqsat.frontends.onnx.arguments import open_inputs
from eqsat.frontends.onnx.evaluation import Captured, evaluated
from eqsat.frontends.onnx.graphs import (
    FAILED,
    Refusal,
    Value,
    each_graph,
    nested_graphs,
    nested_nodes,
    only_dequantized,
)
from eqsat.frontends.onnx.schemas import Attributes, Opsets, opsets_of
from eqsat.frontends.onnx.sequence import Data, flattened, only_tensors, regrouped
from eqsat.frontends.onnx.tensors import PACKED, read_tensor, read_unpacked
from eqsat.ir.builder import MAX_OPS, Builder
from eqsat.ir.building.constants import Constants, Folder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops.control import MAX_NESTING
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import Array
from eqsat.progress import BUILDING, PARSING, ReadingStage

_T = TypeVar("_T")


@dataclass
class Context:
    """What all the scopes of a model share."""

    path: Path | None
    fold: Folder
    functions: Mapping[tuple[str, str, str], FunctionProto]
    build_node: Callable[[GraphScope, NodeProto], Sequence[Value]]  # may open inner scopes
    nodes_built: int = 0


class _BeyondLimit(TooLarge):
    """Ends the reading at once, where other errors are gathered."""


@dataclass(frozen=True)
class Subgraph:
    """A closed region. Its parameters are the graph's inputs, flattened, and then the captures."""

    region: Region
    outputs: list[Data]  # how its results group into sequences


@dataclass(frozen=True)
class GraphScope:
    context: Context
    builder: Builder
    constants: Constants
    opsets: Opsets
    values: ChainMap[str, Value] = field(default_factory=ChainMap)
    attributes: Attributes = field(default_factory=dict)  # of the call, within a function
    captured: Captured = field(default_factory=dict)
    depth: int = 0

    @staticmethod
    def outermost(context: Context, builder: Builder, opsets: Opsets) -> GraphScope:
        return GraphScope(context, builder, Constants(builder, context.fold), opsets)

    def constant(self, literal: Literal) -> Tensor:
        return Tensor(self.builder, self.builder.constant(literal))

    def known(self, x: Tensor) -> Literal | None:
        """Its value, if it is small and follows from constants and shapes."""
        return self.constants.value_of(x.value)

    def computed(self, x: Tensor) -> Array | None:
        """Its value, if it follows from constants and shapes, even through large tensors."""
        return literal.array() if (literal := self.known(x)) else evaluated(x, self.captured)

    def visible(self, graphs: Iterable[GraphProto]) -> dict[str, Value]:
        """The values of this scope that the graphs name."""
        names = []
        for graph in graphs:
            names += [name for node in nested_nodes(graph) for name in node.input]
            names += [output.name for each in nested_graphs(graph) for output in each.output]
        return {name: self.values[name] for name in names if name in self.values}

    def run_graph(self, graph: GraphProto, arguments: Sequence[Value]) -> list[Value]:
        names = [value.name for value in open_inputs(graph)]
        if len(names) != len(arguments):
            raise Error(f"the graph takes {count(len(names), 'input')}, not {len(arguments)}")
        inner = replace(self, values=self.values.new_child(), depth=self.depth + 1)
        inner.values.update(zip(names, arguments, strict=True))
        problems = []
        packed = {tensor.name for tensor in graph.initializer if tensor.data_type in PACKED}
        widened = packed and packed & only_dequantized(graph)
        for tensor in inner._reported(graph.initializer, PARSING):
            read = read_unpacked if tensor.name in widened else read_tensor
            try:
                inner.values[tensor.name] = self.constant(read(tensor, self.context.path))
            except Error as error:
                inner.values[tensor.name] = FAILED
                problems.append(f"initializer {tensor.name!r}: {error.message}")
        for name in (sparse.values.name for sparse in graph.sparse_initializer):
            inner.values[name] = FAILED
            problems.append(f"initializer {name!r}: sparse tensors are not supported")
        inner._run(graph.node, problems)
        return [inner.look_up(value.name) for value in graph.output]

    def inline(self, graph: GraphProto, arguments: Sequence[Data]) -> list[Data]:
        results = self.run_graph(graph, arguments)
        if len(values := [x for x in results if isinstance(x, Data)]) != len(results):
            raise Error("an output of the graph has no value")
        return values

    def call(
        self, function: FunctionProto, arguments: Sequence[Value], attributes: Attributes
    ) -> list[Value]:
        if len(arguments) > len(function.input):
            raise Error(f"the function cannot take {count(len(arguments), 'input')}")
        values: dict[str, Value] = dict.fromkeys(function.input)
        values.update(zip(function.input, arguments, strict=False))
        inner = replace(
            self,
            opsets={**self.opsets, **opsets_of(function)},
            values=ChainMap(values),
            attributes={**{each.name: each for each in function.attribute_proto}, **attributes},
            depth=self.depth + 1,
        )
        inner._run(function.node, [])
        return [values.get(name) for name in function.output]

    def finish(self, graph: GraphProto, arity: int) -> Region:
        """The main graph as a region, whose parameters are its inputs."""
        results = self.inline(graph, [Tensor(self.builder, value) for value in range(arity)])
        return self._region(only_tensors(results, "the model's outputs"))

    def close(
        self, graphs: Sequence[GraphProto], arguments: Sequence[Data]
    ) -> tuple[list[Subgraph], list[Tensor]]:
        """The graphs as regions, for inputs of the types of `arguments`, and what they capture."""
        outer = self.visible(graphs)
        named = {name: x for name, x in outer.items() if isinstance(x, Data)}
        tensors = flattened(named.values())
        captures = [x for x in tensors if not self.known(x)]
        types = [x.type for x in (*flattened(arguments), *captures)]
        positions = range(len(types) - len(captures), len(types))
        captured = {
            at: partial(self.computed, x) for at, x in zip(positions, captures, strict=True)
        }

        def subgraph(graph: GraphProto) -> Subgraph:
            builder = Builder(types)
            inner = replace(
                self,
                builder=builder,
                constants=Constants(builder, self.context.fold),
                values=ChainMap({}, outer),
                captured=captured,
            )
            parameters = (Tensor(builder, position) for position in range(len(types)))
            inputs = regrouped(parameters, arguments)
            copies = (
                inner.constant(v) if (v := self.known(x)) else next(parameters) for x in tensors
            )
            inner.values.update(zip(named, regrouped(copies, named.values()), strict=True))
            outputs = inner.inline(graph, inputs)
            return Subgraph(inner._region(flattened(outputs)), outputs)

        return each_graph(graphs, subgraph), captures

    def _region(self, results: Sequence[Tensor]) -> Region:
        folded = [self.constant(value) if (value := self.known(x)) else x for x in results]
        return without_redundancy(self.builder.finish(x.value for x in folded))

    def look_up(self, name: str) -> Value:
        if name and name not in self.values:
            raise Error(f"nothing defines {name!r} before it is read")
        return self.values[name] if name else None

    def _reported(self, items: Sequence[_T], stage: ReadingStage) -> Iterator[_T]:
        for number, item in enumerate(items):
            if self.depth == 1:
                stage.report(number / len(items))
            yield item

    def _run(self, nodes: Sequence[NodeProto], problems: list[str]) -> None:
        self.context.nodes_built += len(nodes) + 1
        if self.depth > MAX_NESTING:
            raise _BeyondLimit(f"graphs and calls are nested beyond the limit of {MAX_NESTING}")
        if self.context.nodes_built > MAX_OPS:
            raise _BeyondLimit(f"the inlined model is beyond the limit of {MAX_OPS:,} nodes")
        for node in self._reported(nodes, BUILDING):
            try:
                results = self.context.build_node(self, node)
            except _BeyondLimit:
                raise
            except Error as error:
                results = [FAILED] * len(node.output)
                reasons = error.problems if isinstance(error, Refusal) else [error.message]
                problems += [f"{_describe(node)}: {reason}" for reason in reasons]
            self.values.update(zip(node.output, results, strict=False))
        if problems:
            raise Refusal(problems)


def _describe(node: NodeProto) -> str:
    op = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    if node.name or not node.output:
        return f"node {node.name!r} ({op})"
    return f"the node that makes {node.output[0]!r} ({op})"
