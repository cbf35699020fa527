"""The backend of `torch.compile`: Dynamo's graph in, a function on tensors out.

AOTAutograd takes out mutation and derives the backward graph. Each graph that it gives is then
built for the sizes of each call.
"""

from __future__ import annotations

import operator
import threading
from collections import OrderedDict
from collections.abc import Callable, Container, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition

from eqsat.frontends.torch.decompositions import decompositions
from eqsat.frontends.torch.layouts import OpenSizes
from eqsat.frontends.torch.partition import Partition
from eqsat.frontends.torch.plan import LOG, Build, Plan, Values
from eqsat.frontends.torch.weights import Weights
from eqsat.ir.literal import Literal
from eqsat.ir.types import Ints

_MOST_PLANS = 32


def compiled_graph(graph: Any, examples: Sequence[Any], builder: Callable[[], Build]) -> Any:
    """`builder` gives a function that builds programs, and may learn from one size for the next."""

    def for_training(module: Any, _: object) -> CompiledGraph:
        return CompiledGraph(module, builder)

    def for_inference(module: Any, _: object) -> CompiledGraph:
        metadata = torch._guards.TracingContext.get().fw_metadata
        mutated = metadata.mutated_inp_runtime_indices
        unwritten = set(metadata.static_input_indices) - set(mutated)
        return CompiledGraph(module, builder, unwritten, () if metadata.tokens else mutated)

    backend = aot_autograd(
        fw_compiler=for_training,
        bw_compiler=for_training,
        inference_compiler=for_inference,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
    )
    return backend(graph, examples)


class CompiledGraph:
    """A functional graph of ATen ops. `weights` are the positions of its parameters and buffers.

    Its first results are the new values of the inputs at the positions `mutated`.
    """

    def __init__(
        self,
        module: Any,
        builder: Callable[[], Build],
        weights: Container[int] = (),
        mutated: Sequence[int] = (),
    ) -> None:
        # AOTAutograd then passes one list, which we empty so that tensors die early.
        self._boxed_call = True
        self._graph = module.graph
        self._placeholders = self._graph.find_nodes(op="placeholder")
        results = self._graph.output_node().args[0]
        self._mutated = {
            result: self._placeholders[position]
            for result, position in zip(results, mutated, strict=False)
            if results.count(result) == 1
        }
        attributes = self._graph.find_nodes(op="get_attr")
        self._attributes = {node: operator.attrgetter(node.target)(module) for node in attributes}
        self._sizes = OpenSizes(self._placeholders)
        static = [node for position, node in enumerate(self._placeholders) if position in weights]
        self._weights = Weights([*attributes, *static])
        self._builder = builder
        self._build = builder()
        self._plans: OrderedDict[Ints, Plan] = OrderedDict()
        self._reported: set[Any] = set()
        self._lock = threading.RLock()

    def __call__(self, arguments: list[Any]) -> Any:
        sizes = self._sizes.of(arguments)
        values = dict(zip(self._placeholders, arguments, strict=True)) | self._attributes
        arguments.clear()
        with self._lock:
            if self._weights.have_changed(values):
                self._plans.clear()
            if (plan := self._plans.get(sizes)) is None:
                plan = self._plans[sizes] = self._planned(sizes, values)
                if len(self._plans) > _MOST_PLANS:
                    self._plans.popitem(last=False)
            self._plans.move_to_end(sizes)
        return plan.run(values)

    def _planned(self, sizes: Ints, inputs: Values) -> Plan:
        traced = self._sizes.bound(sizes)

        def constant_of(node: Any) -> Literal | None:
            return self._weights.constant(node, inputs.get(node), traced[node].type)

        partition = Partition(self._graph, traced, self._report)
        # What is learned for other sizes holds on to the weights, so a static graph keeps nothing.
        build = self._build if sizes else self._builder()
        return Plan(self._graph, traced, partition, constant_of, build, self._mutated)

    def _report(self, op: Any, reason: str) -> None:
        if op not in self._reported:
            self._reported.add(op)
            LOG.warning("eqsat leaves %s to PyTorch: %s", op, reason)
