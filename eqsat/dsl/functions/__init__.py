"""The values, operators and functions of guards, `let` and attributes, one file a job.

A tensor variable's value is its type, and a `const` variable's is its `Literal`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from eqsat.dsl.functions import (
    blocks,
    constants,
    indices,
    labels,
    lists,
    matrices,
    shapes,
    sparsity,
)
from eqsat.dsl.functions.constants import splat
from eqsat.dsl.functions.operators import OPERATORS, truth
from eqsat.ir.types import DType

__all__ = ["FUNCTIONS", "NAMED_VALUES", "OPERATORS", "splat", "truth"]

NAMED_VALUES: dict[str, Any] = {"true": True, "false": False, "inf": math.inf, **DType.__members__}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": lambda first, *others: min((first, *others)),
    "max": lambda first, *others: max((first, *others)),
    "sum": lambda *numbers: sum(numbers),
    "all": lambda *conditions: all(map(truth, conditions)),
    "any": lambda *conditions: any(map(truth, conditions)),
    **lists.FUNCTIONS,
    **shapes.FUNCTIONS,
    **labels.FUNCTIONS,
    **constants.FUNCTIONS,
    **indices.FUNCTIONS,
    **matrices.FUNCTIONS,
    **sparsity.FUNCTIONS,
    **blocks.FUNCTIONS,
}
