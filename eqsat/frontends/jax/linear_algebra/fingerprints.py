"""Value numbering of jaxprs: two values with one number are computed alike from the same inputs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import Literal, primitives

# The parameter that holds the callee. A call is numbered as if it were inlined.
_CALLS = {primitives.jit_p: "jaxpr", primitives.custom_jvp_call_p: "call_jaxpr"}


def calls_primitive(jaxpr: Any, primitive: Any) -> bool:
    return any(
        equation.primitive is primitive
        or (
            equation.primitive in _CALLS
            and calls_primitive(equation.params[_CALLS[equation.primitive]], primitive)
        )
        for equation in jaxpr.eqns
    )


def _type(aval: Any) -> Hashable:
    """Without weakness or sharding. A token has neither shape nor dtype."""
    return getattr(aval, "shape", None), getattr(aval, "dtype", None)


class Fingerprints:
    """Names, source lines, dead code and the boundaries of calls do not count."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def of_results(self, jaxpr: Any) -> tuple[int, ...]:
        """`jaxpr` is closed."""
        types = [(place, _type(aval)) for place, aval in enumerate(jaxpr.in_avals)]
        return self._inlined(jaxpr, list(map(self._number, types)))

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _inlined(self, jaxpr: Any, arguments: Sequence[int]) -> tuple[int, ...]:
        constants = zip(jaxpr.constvars, jaxpr.consts, strict=True)
        numbers = {variable: self._constant(value, variable) for variable, value in constants}
        numbers |= zip(jaxpr.invars, arguments, strict=True)

        def read(atom: Any) -> int:
            return self._constant(atom.val, atom) if isinstance(atom, Literal) else numbers[atom]

        for equation in jaxpr.eqns:
            primitive, operands = equation.primitive, tuple(map(read, equation.invars))
            if primitive in _CALLS:
                results = self._inlined(equation.params[_CALLS[primitive]], operands)
            else:
                key = primitive, operands, self._parameter(tuple(sorted(equation.params.items())))
                results = tuple(self._number((key, i)) for i in range(len(equation.outvars)))
            numbers |= zip(equation.outvars, results, strict=True)
        return tuple(map(read, jaxpr.outvars))

    def _constant(self, value: Any, atom: Any) -> int:
        if not isinstance(atom.aval.dtype, np.dtype):  # a PRNG key, which equals only itself
            return self._number(id(value))
        return self._number((_type(atom.aval), np.asarray(value, atom.aval.dtype).tobytes()))

    def _parameter(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._parameter, value))
        return self.of_results(value) if hasattr(value, "consts") else value
