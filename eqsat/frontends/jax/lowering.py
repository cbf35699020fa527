"""Lowers a traced function to StableHLO, with eqsat's own rules for some of JAX's primitives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import jax
from jax._src.interpreters import mlir
from jax._src.lax.linalg import tridiagonal_solve_p
from jax.extend.core import primitives
from jax.stages import Lowered
from jaxlib.mlir.dialects import chlo

from eqsat.frontends.jax.linear_algebra.primitives import REPLACEMENTS
from eqsat.frontends.jax.linear_algebra.tridiagonal import tridiagonal_solve

Rules: TypeAlias = Mapping[Any, Callable[..., Any]]  # a lowering rule for each primitive


def _whole(op: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda context, x, **accuracy: [op(x)]


# JAX 0.12 expands each of these into up to 500 ops. eqsat has ops for them.
_SPECIAL_FUNCTIONS: Rules = {
    primitives.digamma_p: _whole(chlo.digamma),
    primitives.erf_inv_p: _whole(chlo.erf_inv),
    primitives.erfc_p: _whole(chlo.erfc),
    primitives.lgamma_p: _whole(chlo.lgamma),
}


def _replaced(primitive: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
    """The primitive as ops of the IR, on one device. On several, JAX's rules can shard it."""
    if getattr(context.module_context.axis_context, "num_devices", None) == 1:
        replacement = REPLACEMENTS[primitive](context.avals_in, context.avals_out, **parameters)
        if replacement:
            return mlir.lower_fun(replacement)(context, *operands)
    return _cpu_rule(primitive)(context, *operands, **parameters)


def _tridiagonal_solve(context: Any, *operands: Any, **parameters: Any) -> Any:
    if parameters.get("perturb_singular"):  # only XLA's runtime has that
        return _cpu_rule(tridiagonal_solve_p)(context, *operands, **parameters)
    return mlir.lower_fun(tridiagonal_solve, multiple_results=False)(context, *operands)


def _cpu_rule(primitive: Any) -> Callable[..., Any]:
    entry = mlir._platform_specific_lowerings["cpu"].get(primitive) or mlir._lowerings[primitive]
    return entry.rule


_LINEAR_ALGEBRA: Rules = {primitive: partial(_replaced, primitive) for primitive in REPLACEMENTS}


def lower_for_native_code(traced: Any) -> Lowered:
    """JAX sees a CPU, but uses a primitive's portable rule if it has one.

    Its rules for the CPU call XLA's runtime, or work around XLA's compiler.
    """
    portable = {
        primitive: mlir._lowerings[primitive].rule
        for primitive in mlir._platform_specific_lowerings["cpu"]
        if primitive in mlir._lowerings
    }
    own = {**_SPECIAL_FUNCTIONS, **_LINEAR_ALGEBRA, tridiagonal_solve_p: _tridiagonal_solve}
    return _lower(traced, {**portable, **own}, ("cpu",))


def lower_for_xla(traced: Any) -> Lowered:
    """For the platform that `jax.jit` would use. Any but the CPU keeps its own linear algebra."""
    return _lower(traced, _LINEAR_ALGEBRA if jax.default_backend() == "cpu" else {}, None)


def hoists_constants() -> bool:
    """Whether JAX makes arguments of the arrays that a function closes over, as 0.12 does."""
    return mlir.LoweringParameters().hoist_constants_as_args


def _lower(traced: Any, rules: Rules, platforms: tuple[str, ...] | None) -> Lowered:
    # JAX caches a lowering by its rules. One for no primitive makes the result ours to edit.
    overrides: Any = (*rules.items(), (object(), None))
    parameters = mlir.LoweringParameters(override_lowering_rules=overrides)
    lowered: Lowered = traced.lower(lowering_platforms=platforms, _private_parameters=parameters)
    return lowered
