"""A function: its body, and the MLIR text around it that must be printed back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.signature.nests import Nest
from eqsat.ir.types import TensorType


@dataclass(frozen=True)
class EnclosingModule:
    """The MLIR module that a function stands in. All text is printed back as it came."""

    index: int = 0  # among the modules of one file
    name: str | None = None
    attributes: str = ""
    aliases: tuple[str, ...] = ()
    declarations: tuple[str, ...] = ()  # meshes, globals, and functions that opaque ops refer to
    resources: tuple[str, ...] = ()
    calls_lapack: bool = False  # whether it had LAPACK calls, and so is meant for JAX on a CPU
    # The large constants of all such text, by the marks that stand in for their digits.
    omitted: Mapping[str, Literal] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Function:
    """A named body. Its attributes are uninterpreted MLIR text, printed back as they came."""

    name: str
    body: Region
    attributes: str = ""
    argument_attributes: tuple[str, ...] = ()
    result_attributes: tuple[str, ...] = ()
    # The signature, where it has tuples. The body takes and returns their leaves.
    tupled_arguments: tuple[Nest[TensorType], ...] = ()
    tupled_results: tuple[Nest[TensorType], ...] = ()
    is_private: bool = False
    scope: EnclosingModule = EnclosingModule()
    # What the source calls the body's parameters and results, if anything. These are not printed.
    input_names: tuple[str, ...] = field(default=(), compare=False)
    output_names: tuple[str, ...] = field(default=(), compare=False)
