"""Reads the StableHLO that JAX has lowered into the IR, with the meaning that JAX gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax.stages import Lowered
from jaxlib import lapack
from jaxlib.mlir import ir

from eqsat.errors import Source
from eqsat.frontends.jax.linear_algebra.primitives import TARGET, read_op
from eqsat.frontends.jax.linear_algebra.solves import with_solves_joined
from eqsat.frontends.jax.scatters import with_whole_windows
from eqsat.ir.module import Module
from eqsat.ir.ops.callback import Callback
from eqsat.ir.signature.sizes import Sizes
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.mlir.read.dialects import STABLEHLO
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.read.reader import read_module
from eqsat.mlir.syntax import attributes as read
from eqsat.reference.folding import fold

SOURCE_NAME = "<JAX>"
# Callbacks keep their order anyway, so the tokens that order them can be tensors without elements.
TOKEN = TensorType((0,), DType.i1)

_CUSTOM_CALL = "stablehlo.custom_call"
_CALLBACKS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")


def read_for_xla(lowered: Lowered) -> Module:
    """Shardings, callbacks and their tokens pass through."""
    text = lowered.as_text()
    module = _read(text, {})
    if f"@{TARGET}(" not in text:
        return module
    # JAX would have called LAPACK there, and so does the text that eqsat prints.
    # Preparing any one call loads all the routines.
    lapack.prepare_lapack_call("getrf_ffi", np.dtype(np.float32))  # type: ignore[no-untyped-call]
    scope = replace(module.entry.scope, calls_lapack=True)
    return Module(tuple(replace(function, scope=scope) for function in module.functions))


def read_for_native_code(lowered: Lowered) -> tuple[Module, dict[int, Callback]]:
    """The module, and the Python function for each slot that its `callback` ops name."""
    lowering: Any = lowered._lowering
    functions, callbacks = lowering.compile_args["host_callbacks"], dict[int, Callback]()

    def callback(site: OpContext) -> Ints:
        slot = read.integer(site.take("mhlo.backend_config")["index"])
        results: Any = tuple(site.result_types)  # static tensors, as the op checks
        operands = tuple(map(site.builder.type, site.operands))
        callbacks[slot] = Callback(functions[slot], operands, results)
        return site.builder.results(site.add("callback", slot=slot, results=results))

    _drop_shardings(lowered.compiler_ir("stablehlo"))
    text = lowered.as_text().replace("!stablehlo.token", str(TOKEN))
    return _read(text, dict.fromkeys(_CALLBACKS, callback)), callbacks


def _read(text: str, targets: Mapping[str, Reader]) -> Module:
    """`targets` has readers for more custom calls."""
    targets = {**targets, TARGET: read_op}

    def custom_call(site: OpContext) -> int | Sequence[int]:
        named = site.attributes.get("call_target_name") or site.positional[0]
        if (target := read.unquote(named)) not in targets:
            return STABLEHLO.readers[_CUSTOM_CALL](site)
        if not site.has_plain_types:
            raise NotModelled
        results = targets[target](site)
        site.positional.clear()
        site.attributes.clear()
        return results

    dialects = replace(STABLEHLO, readers={**STABLEHLO.readers, _CUSTOM_CALL: custom_call})
    module = read_module(Source(SOURCE_NAME, text), fold, Sizes(None, None), dialects)
    functions = (
        replace(each, body=with_solves_joined(with_whole_windows(each.body)))
        for each in module.functions
    )
    return replace(module, functions=tuple(functions))


def _drop_shardings(module: Any) -> None:
    """In one memory they mean nothing. JAX also puts one on each PRNG key and each callback."""

    def visit(op: Any) -> ir.WalkResult:
        if op.name == "sdy.sharding_constraint":
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()
        elif op.name == _CUSTOM_CALL:
            for name in ("sdy.sharding", "mhlo.sharding"):
                if name in op.attributes:
                    del op.attributes[name]
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
