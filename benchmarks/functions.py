"""Times Fourier transforms, and mathematical functions in f64, beside XLA:CPU."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import special
from ordered import Cases, main

_generator = np.random.default_rng(0)


def normal(dtype: str, *shape: int) -> list[Any]:
    real, imag = _generator.standard_normal((2, *shape))
    return [(real + 1j * imag if dtype.startswith("c") else real).astype(dtype)]


def uniform(*ranges: tuple[float, float]) -> list[Any]:
    return [_generator.uniform(*limits, 1 << 17) for limits in ranges]


COMPLEX = normal("complex128", 1 << 17)
CASES: Cases = {
    "fft of 4,096": (jnp.fft.fft, normal("complex128", 4096)),
    "fft of 2²⁰": (jnp.fft.fft, normal("complex128", 1 << 20)),
    "fft of 65,537, a prime": (jnp.fft.fft, normal("complex128", 65537)),
    "fft of 256 rows of 509, a prime": (jnp.fft.fft, normal("complex128", 256, 509)),
    "fft of 16,384 rows of 16, f32": (jnp.fft.fft, normal("complex64", 16384, 16)),
    "rfft of 1,000 rows of 400, f32": (jnp.fft.rfft, normal("float32", 1000, 400)),
    "rfft of 256 rows of 1,001": (jnp.fft.rfft, normal("float64", 256, 1001)),
    "irfft to 256 rows of 1,001": (partial(jnp.fft.irfft, n=1001), normal("complex128", 256, 501)),
    "fft2 of 256 x 256": (jnp.fft.fft2, normal("complex128", 256, 256)),
    "fft2 of 1,024 x 1,024, f32": (jnp.fft.fft2, normal("complex64", 1024, 1024)),
    "rfft2 of 512 x 512": (jnp.fft.rfft2, normal("float64", 512, 512)),
    "fftn of 64 x 64 x 64": (jnp.fft.fftn, normal("complex128", 64, 64, 64)),
    "sin": (jnp.sin, uniform((-50, 50))),
    "sin, up to 10³⁰": (jnp.sin, uniform((-1e30, 1e30))),
    "tan": (jnp.tan, uniform((-50, 50))),
    "power": (jnp.power, uniform((0, 50), (-5, 5))),
    "erf": (special.erf, uniform((-3, 3))),
    "erfc": (special.erfc, uniform((-3, 9))),
    "erf_inv": (special.erfinv, uniform((-1, 1))),
    "lgamma": (special.gammaln, uniform((0, 30))),
    "atan": (jnp.arctan, uniform((-3, 3))),
    "sinh": (jnp.sinh, uniform((-3, 3))),
    "complex exp": (jnp.exp, COMPLEX),
    "complex abs": (jnp.abs, COMPLEX),
    "complex log": (jnp.log, COMPLEX),
}

if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    main(CASES, __doc__)
