"""JAX programs to time, each with the shapes of its f32 arguments."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

Shape = tuple[int, ...]


def matmul(a: Array, b: Array) -> Array:
    return a @ b


def softmax(x: Array) -> Array:
    return jax.nn.softmax(x)


def layer_norm(x: Array, gain: Array) -> Array:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * gain


def transformer_block(
    x: Array, gain: Array, qkv: Array, out: Array, up: Array, down: Array
) -> Array:
    length, width = x.shape
    heads = (layer_norm(x, gain) @ qkv).reshape(length, 3, width // 64, 64)
    scores = jnp.einsum("ihd,jhd->hij", heads[:, 0], heads[:, 1]) / 8
    weights = softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf))
    x += jnp.einsum("hij,jhd->ihd", weights, heads[:, 2]).reshape(x.shape) @ out
    return x + jax.nn.gelu(layer_norm(x, gain) @ up) @ down


def small_loop(state: Array, step: Array) -> Array:
    final: Array = jax.lax.fori_loop(0, 1000, lambda _, s: s + 0.001 * jnp.tanh(s @ step), state)
    return final


def log_sum(x: Array) -> Array:
    return jnp.log(1 + x * x).sum(-1)


def transpose(x: Array) -> Array:
    return x.T


PROGRAMS: dict[str, tuple[Callable[..., Array], list[Shape]]] = {
    "transformer block": (
        transformer_block,
        [(128, 768), (768,), (768, 2304), (768, 768), (768, 3072), (3072, 768)],
    ),
    "matrix product": (matmul, [(1024, 1024), (1024, 1024)]),
    "vector times matrix": (matmul, [(2048,), (2048, 2048)]),
    "softmax": (softmax, [(1024, 1024)]),
    "layer norm": (layer_norm, [(1024, 768), (768,)]),
    "small loop": (small_loop, [(16,), (16, 16)]),
    "sum of logarithms": (log_sum, [(512, 512)]),
    "transpose": (transpose, [(1024, 1024)]),
}
