"""Runs the optimized program as native code, between arrays that JAX and NumPy share."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxlib.mlir import ir
from jaxlib.xla_client import batched_device_put

from eqsat.errors import Error
from eqsat.frontends.jax.jitted import Flat
from eqsat.frontends.jax.lowering import module_of
from eqsat.frontends.jax.weights import with_weights_as_arguments, with_weights_bound
from eqsat.ir.module import Module
from eqsat.ir.ops.opaque import check_runnable
from eqsat.ir.types import Array
from eqsat.runtime.memory import aligned_bytes

# JAX has no rules for this platform, so it uses its portable ones: `stablehlo.cholesky`, where the
# rule for "cpu" calls LAPACK.
_PLATFORM = "eqsat"
_ADVICE = 'backend="xla" can run it'
# JAX copies an array that is not aligned. From this size on, that costs more than aligning it.
_SHARED_BYTES = 1 << 17


@dataclass(frozen=True)
class Native:
    build: Callable[[Module], Callable[..., Any]]

    def signature(self, leaves: Sequence[Any]) -> Hashable:
        return tuple(map(jax.typeof, leaves))

    def compile(self, function: Flat, leaves: Sequence[Any]) -> Flat:
        _refuse_references(leaves)
        parameters = [jax.typeof(leaf) for leaf in leaves]
        traced = _trace(function, parameters)
        _refuse_references(traced.jaxpr.consts)
        opened, weights, types = with_weights_as_arguments(traced.jaxpr)
        if weights:
            traced = _trace(opened, [*types, *parameters])
        try:
            lowered = traced.lower(lowering_platforms=(_PLATFORM,))
        except NotImplementedError as error:
            raise Error(f"JAX has no portable form of an op ({error}); {_ADVICE}") from None
        _drop_shardings(lowered.compiler_ir("stablehlo"))
        module = with_weights_bound(module_of(lowered), weights)
        try:
            check_runnable(module.entry.body)
        except Error as error:
            raise Error(f"{error.message}; {_ADVICE}") from None

        run = self.build(module)
        readers = [_reader(type) for type in parameters]
        writers = [_writer(type) for type in traced.jaxpr.out_avals]
        blanks = [_stored(type) for type in traced.jaxpr.out_avals]
        is_large = any(_bytes(blank) >= _SHARED_BYTES for blank in blanks)

        def call(*arguments: Any) -> list[Any]:
            arrays = [read(x) for read, x in zip(readers, arguments, strict=True)]
            results = run(*arrays, out=list(map(_aligned, blanks)) if is_large else None)
            if len(writers) == 1:
                return [writers[0](results)]
            return [write(x) for write, x in zip(writers, results, strict=True)]

        return call


def _trace(function: Flat, types: Sequence[Any]) -> Any:
    unplaced = [
        jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type)  # type: ignore[no-untyped-call]
        for x in types
    ]
    return jax.jit(function, keep_unused=True).trace(*unplaced)


def _refuse_references(values: Sequence[Any]) -> None:
    if any(isinstance(value, jax.Ref) for value in values):
        raise Error(f"native code cannot take or close over a jax.Ref; {_ADVICE}")


def _drop_shardings(module: Any) -> None:
    """In one memory they mean nothing. JAX also puts one on each PRNG key."""

    def visit(op: Any) -> ir.WalkResult:
        if op.name == "sdy.sharding_constraint":
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)


def _is_key(type: Any) -> bool:
    return jax.numpy.issubdtype(type.dtype, jax.dtypes.prng_key)


def _stored(type: Any) -> Any:
    """The type that the lowered program has for it."""
    if _is_key(type):
        type = jax.eval_shape(jax.random.key_data, type)
    dtype = np.dtype(bool) if type.dtype == jax.dtypes.float0 else type.dtype
    return jax.core.ShapedArray(type.shape, dtype, weak_type=type.weak_type)


def _bytes(type: Any) -> int:
    return int(math.prod(type.shape) * type.dtype.itemsize)


def _aligned(type: Any) -> Array:
    return np.ndarray(type.shape, type.dtype, aligned_bytes(_bytes(type)))


def _reader(type: Any) -> Callable[[Any], Array]:
    if _is_key(type):
        return lambda key: np.asarray(jax.random.key_data(key))
    if type.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(type.shape, bool)
    return partial(np.asarray, dtype=type.dtype)


def _writer(type: Any) -> Callable[[Array], Any]:
    if type.dtype == jax.dtypes.float0:  # the gradient of an integer
        return lambda _: np.zeros(type.shape, type.dtype)
    stored, devices = _stored(type), jax.local_devices(backend="cpu")[:1]
    sharding = jax.sharding.SingleDeviceSharding(devices[0])

    def put(array: Array) -> Any:
        # `jax.device_put` takes many times as long, and loses a weak type.
        return batched_device_put(stored, sharding, [array], devices, False)

    if _is_key(type):
        return lambda array: jax.random.wrap_key_data(put(array), dtype=type.dtype)
    return put
