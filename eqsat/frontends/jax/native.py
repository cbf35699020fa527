"""Runs the optimized program as native code, between arrays that JAX and NumPy share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import call
from typing import Any, ClassVar

import jax
import numpy as np
from jax._src.array import ArrayImpl
from jaxlib.xla_client import batched_device_put

from eqsat.errors import Error
from eqsat.frontends.jax.assuming import about_parameters
from eqsat.frontends.jax.jitted import Flat
from eqsat.frontends.jax.lowering import hoists_constants, lower_for_native_code
from eqsat.frontends.jax.reading import read_for_native_code
from eqsat.frontends.jax.refusals import XLA_ADVICE, refusal, relocated
from eqsat.frontends.jax.weights import with_weights_as_arguments, with_weights_bound
from eqsat.ir.module import Module
from eqsat.ir.ops.callback import Callback, callbacks_bound
from eqsat.ir.ops.opaque import check_runnable
from eqsat.ir.signature.stated import Stated
from eqsat.ir.types import Array
from eqsat.runtime.executable import Executable

_Run = Callable[..., list[Array]]


@dataclass(frozen=True)
class Native:
    build: Callable[[Module, Stated, type], Executable]
    ignores_placement: ClassVar[bool] = True

    def signature(self, leaves: Sequence[Any]) -> Hashable:
        # An array has its type at hand, which `jax.typeof` takes microseconds to find.
        return tuple([x.aval if type(x) is ArrayImpl else jax.typeof(x) for x in leaves])

    def examples(self, leaves: Sequence[Any]) -> Sequence[Any]:
        _refuse_references(leaves)
        return _unplaced(map(jax.typeof, leaves))

    def compile(self, traced: Any, stated: Stated) -> Flat:
        parameters = list(traced.jaxpr.in_avals)
        _refuse_references(traced.jaxpr.consts)
        weights: list[Any] = []
        if not hoists_constants():
            opened, weights, types = with_weights_as_arguments(traced.jaxpr)
            traced = jax.jit(opened).trace(*_unplaced(types + parameters)) if weights else traced
        try:
            lowered = lower_for_native_code(traced)
        except (NotImplementedError, ValueError) as error:
            raise refusal(f"JAX cannot lower this for a CPU: {error}", error) from None

        # The lowered function takes tokens, then those of the weights and arguments that it uses.
        lowering: Any = lowered._lowering
        tokens = len(lowering.compile_args["ordered_effects"])
        kept = sorted(lowering.compile_args["kept_var_idx"])
        weights = [*lowering.const_args, *weights]
        used_weights = [_key_data(weights[place]) for place in kept if place < len(weights)]
        used = [place - len(weights) for place in kept if place >= len(weights)]
        try:
            module, callbacks = read_for_native_code(lowered)
            check_runnable(module.entry.body)
        except Error as error:
            raise relocated(error, lowered, XLA_ADVICE) from None

        module = with_weights_bound(module, tokens, used_weights)
        stated = about_parameters(stated, lowered, len(parameters), module)
        run: _Run = self.build(module, stated, ArrayImpl)._run
        if callbacks:
            run = partial(_run_with_callbacks, run, callbacks, tokens > 0)
        readers = [_reader(parameters[place]) for place in used]
        uses_all = len(used) == len(parameters)
        writers = [_writer(type) for type in traced.jaxpr.out_avals]

        def converted(arguments: Sequence[Any]) -> list[Array]:
            return [*map(call, readers, arguments)]

        def flat(*arguments: Any) -> list[Any]:
            given = arguments if uses_all else [arguments[place] for place in used]
            return [*map(call, writers, run(given, (), converted))]

        return flat


def _unplaced(types: Iterable[Any]) -> list[Any]:
    # A `ShapeDtypeStruct` would narrow a 64-bit array that was made while x64 was on.
    return [jax.core.ShapedArray(x.shape, x.dtype, weak_type=x.weak_type) for x in types]


def _refuse_references(values: Sequence[Any]) -> None:
    if any(isinstance(value, jax.Ref) for value in values):
        raise refusal(f"native code cannot take or close over a jax.Ref; {XLA_ADVICE}")


def _run_with_callbacks(
    run: _Run, callbacks: Mapping[int, Callback], is_ordered: bool, *arguments: Any
) -> list[Array]:
    if is_ordered:  # after the callbacks of what `jax.jit` has begun and not finished
        jax.effects_barrier()  # type: ignore[no-untyped-call]
    with callbacks_bound(callbacks):
        return run(*arguments)


def _is_key(type: Any) -> bool:
    return jax.numpy.issubdtype(type.dtype, jax.dtypes.prng_key)


def _key_data(array: Any) -> Any:
    return jax.random.key_data(array) if _is_key(array) else array


def _stored(type: Any) -> Any:
    """The type that the lowered program has for it."""
    if _is_key(type):
        type = jax.eval_shape(jax.random.key_data, type)
    dtype = np.dtype(bool) if type.dtype == jax.dtypes.float0 else type.dtype
    return jax.core.ShapedArray(type.shape, dtype, weak_type=type.weak_type)


def _reader(type: Any) -> Callable[[Any], Array]:
    if _is_key(type):
        return lambda key: np.asarray(jax.random.key_data(key))
    if type.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(type.shape, bool)
    return partial(np.asarray, dtype=type.dtype)


@cache
def _on_cpu() -> Any:
    """The sharding of an array on the first CPU device. Its constructor differs by version."""
    return jax.device_put(np.zeros(()), jax.local_devices(backend="cpu")[0]).sharding


def _writer(type: Any) -> Callable[[Array], Any]:
    if type.dtype == jax.dtypes.float0:  # the gradient of an integer
        return lambda _: np.zeros(type.shape, type.dtype)
    stored, sharding = _stored(type), _on_cpu()
    devices = list(sharding.device_set)

    def put(array: Array) -> Any:
        # `jax.device_put` takes many times as long, and loses a weak type.
        return batched_device_put(stored, sharding, [array], devices, False)

    if _is_key(type):
        return lambda array: jax.random.wrap_key_data(put(array), dtype=type.dtype)
    return put
