"""Runs the optimized program on XLA, on the devices that JAX would have used."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
from jaxlib.mlir import ir

from eqsat.errors import Error
from eqsat.frontends.jax.assuming import about_parameters
from eqsat.frontends.jax.jitted import Flat
from eqsat.frontends.jax.lowering import lower_for_xla
from eqsat.frontends.jax.reading import read_for_xla
from eqsat.frontends.jax.refusals import relocated
from eqsat.ir.module import Module
from eqsat.ir.signature.stated import Stated


@dataclass(frozen=True)
class Xla:
    optimize: Callable[[Module, Stated], Module]

    ignores_placement: ClassVar[bool] = False

    def signature(self, leaves: Sequence[Any]) -> Hashable:
        return tuple(
            [
                (jax.typeof(x), getattr(x, "sharding", None), getattr(x, "committed", False))
                for x in leaves
            ]
        )

    def examples(self, leaves: Sequence[Any]) -> Sequence[Any]:
        return leaves

    def compile(self, traced: Any, stated: Stated) -> Flat:
        """Swaps the ops in JAX's lowering, which keeps its devices, shardings and callbacks."""
        lowered = lower_for_xla(traced)
        try:
            original = read_for_xla(lowered)
        except Error as error:
            raise relocated(error, lowered) from None
        stated = about_parameters(stated, lowered, len(traced.jaxpr.in_avals), original)
        module: Any = lowered.compiler_ir("stablehlo")
        optimized = ir.Module.parse(str(self.optimize(original, stated)), module.context)
        for op in list(module.body.operations):
            op.erase()
        for op in list(optimized.body.operations):
            module.body.append(op)
        compiled = lowered.compile()

        def call(*leaves: Any) -> Sequence[Any]:
            args, kwargs = traced.in_tree.unflatten(leaves)
            return jax.tree_util.tree_leaves(compiled(*args, **kwargs))

        return call
