"""Reads what JAX has lowered."""

from __future__ import annotations

from jax.stages import Lowered

from eqsat.errors import Source
from eqsat.ir.module import Module
from eqsat.ir.sizes import Sizes
from eqsat.mlir.read.reader import read_module
from eqsat.reference.folding import fold


def module_of(lowered: Lowered) -> Module:
    return read_module(Source("<JAX>", lowered.as_text()), fold, Sizes(None, None))
