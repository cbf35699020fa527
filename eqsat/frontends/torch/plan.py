"""Runs a graph at one set of sizes: native segments, and PyTorch's ops between them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch

from eqsat.errors import Error
from eqsat.frontends.torch.layouts import Traced
from eqsat.frontends.torch.partition import Partition, Segment
from eqsat.frontends.torch.tensors import Crossing
from eqsat.frontends.torch.translation import joined
from eqsat.ir.axes import inverse
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.function import Function
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.redundancy import without_redundancy

Build: TypeAlias = Callable[[Module], Callable[..., Any]]
Values: TypeAlias = dict[Any, Any]  # by node

LOG = logging.getLogger("eqsat.torch")


class Plan:
    def __init__(
        self,
        graph: Any,
        traced: Traced,
        partition: Partition,
        constant_of: Callable[[Any], Literal | None],
        build: Build,
        mutated: Mapping[Any, Any],
    ) -> None:
        """`mutated` has the results that are to be copied into an input, each with that input."""
        self._output = graph.output_node()
        self._known = {n: traced[n] for n in graph.nodes if _is_known(n, traced)}
        self._steps: list[tuple[Callable[[Values], None], list[Any]]] = []
        reads = [_reads(step) for step in partition.steps]
        needed = {*self._output.all_input_nodes}
        dead = []
        for nodes in reversed(reads):
            dead.append([node for node in nodes if node not in needed])
            needed.update(nodes)
        for step, freed in zip(partition.steps, reversed(dead), strict=True):
            if isinstance(step, Segment):
                native = _Native(step, traced, partition, constant_of, build)
                if step is partition.steps[-1]:  # nothing reads the old values after it
                    native.write_in_place(mutated, traced)
                self._steps.append((native.run, freed))
            else:
                self._steps.append((partial(_run_in_pytorch, [step]), freed))

    def run(self, values: Values) -> Any:
        """`values` has the graph's inputs. Each is dropped from it after its last use."""
        values.update(self._known)
        for run, freed in self._steps:
            run(values)
            for node in freed:
                del values[node]
        return torch.fx.map_arg(self._output.args[0], values.__getitem__)


def _is_known(node: Any, traced: Traced) -> bool:
    """Whether it is a number, or a result that its op does not give."""
    return traced.is_number(node) or node.meta.get("val", False) is None


def _reads(step: Any) -> list[Any]:
    """The tensors that a step takes. Known numbers stay, since a segment may fall back on them."""
    nodes = step.inputs if isinstance(step, Segment) else step.all_input_nodes
    return [node for node in nodes if isinstance(node.meta.get("val"), torch.Tensor | tuple | list)]


def _run_in_pytorch(nodes: Iterable[Any], values: Values) -> None:
    for node in nodes:
        arguments, keywords = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
        values[node] = node.target(*arguments, **keywords)


class _Native:
    """A segment as native code, which reads and writes PyTorch's memory where it is."""

    def __init__(
        self,
        segment: Segment,
        traced: Traced,
        partition: Partition,
        constant_of: Callable[[Any], Literal | None],
        build: Build,
    ) -> None:
        constants = {node: each for node in segment.inputs if (each := constant_of(node))}
        inputs = [node for node in segment.inputs if node not in constants]
        builder = Builder(traced[node].stored for node in inputs)
        given = {node: Tensor(builder, builder.constant(each)) for node, each in constants.items()}
        for value, node in enumerate(inputs):
            given[node] = Tensor(builder, value).transpose(inverse(traced[node].order))
        tensors = joined(segment.nodes, partition.translations, traced, builder, given)
        results = [tensors[node].transpose(traced[node].order).value for node in segment.outputs]
        body = without_redundancy(builder.finish(results))
        self._program = build(Module((Function("main", body),)))
        self._nodes = list(segment.nodes)
        self._inputs = [(node, Crossing(traced[node])) for node in inputs]
        self._outputs = [(node, Crossing(traced[node])) for node in segment.outputs]
        self._homes: dict[Any, Any] = {}

    def write_in_place(self, mutated: Mapping[Any, Any], traced: Traced) -> None:
        """Makes results go straight into their inputs. PyTorch's copy then has nothing to do."""
        inputs = dict(self._inputs)
        for node, _ in self._outputs:
            if (home := mutated.get(node)) in inputs:
                old, new = traced[home], traced[node]
                if (old.type, old.order) == (new.type, new.order):
                    self._homes[node] = home

    def run(self, values: Values) -> None:
        try:
            self._run(values)
            return
        except Error as error:
            failure = error
        # PyTorch raises its own error for an index out of range, which its users may catch.
        computed = dict(values)
        _run_in_pytorch(self._nodes, computed)
        if self._homes:  # the inputs may have changed already
            raise failure
        values.update({node: computed[node] for node, _ in self._outputs})
        LOG.warning("eqsat left a call to PyTorch: %s", failure.message)

    def _run(self, values: Values) -> None:
        inputs = [(crossing, crossing.dense(values[node])) for node, crossing in self._inputs]
        outputs = [
            (crossing, crossing.writable(values[self._homes[node]]))
            if node in self._homes
            else (crossing, crossing.empty())
            for node, crossing in self._outputs
        ]
        self._program(*_arrays(inputs), out=_arrays(outputs))
        for (node, _), (_, tensor) in zip(self._outputs, outputs, strict=True):
            values[node] = tensor


def _arrays(tensors: Sequence[tuple[Crossing, Any]]) -> list[Any]:
    return [crossing.array(x) for crossing, x in tensors]
