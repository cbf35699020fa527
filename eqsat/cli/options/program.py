"""The options that say which program a command reads."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from eqsat.errors import Error

if TYPE_CHECKING:
    from eqsat.frontends.loading import Document
    from eqsat.ir.module import Module
    from eqsat.ir.signature.sizes import Sizes

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def add_program_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "program", help="a StableHLO, ONNX, linalg or torch file, or - for standard input"
    )
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        type=_shape,
        metavar="ARG=SHAPE",
        help="the shape of an argument that has ? sizes, by position or name: 0=8x128",
    )
    parser.add_argument(
        "--dim",
        action="append",
        default=[],
        type=_dim,
        metavar="NAME=SIZE",
        help="the size of a named dimension: batch=8",
    )
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")


def read_program(options: Namespace) -> Module:
    sizes = chosen_sizes(options)
    return open_program(options).module(sizes)


def open_program(options: Namespace) -> Document:
    from eqsat.frontends.loading import open_file, open_stream

    if options.program == "-":
        return open_stream("<stdin>", sys.stdin.buffer)
    return open_file(options.program)


def chosen_sizes(options: Namespace) -> Sizes:
    from eqsat.ir.signature.sizes import Sizes

    return Sizes(_unique("--dim", options.dim), _unique("--shape", options.shape))


def _shape(text: str) -> tuple[int | str, tuple[int, ...]]:
    if not (match := re.fullmatch(r"([^=]+)=((?:[0-9]{1,20}(?:[x,][0-9]{1,20})*)?)", text)):
        raise ArgumentTypeError(f"expected an argument and its shape, as in 0=8x128, got '{text}'")
    key = int(match[1]) if re.fullmatch("[0-9]{1,9}", match[1]) else match[1]
    return key, tuple(map(int, re.findall("[0-9]+", match[2])))


def _dim(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"([^=]+)=([0-9]{1,20})", text)):
        raise ArgumentTypeError(f"expected a name and a size, as in batch=8, got '{text}'")
    return match[1], int(match[2])


def _unique(option: str, pairs: Sequence[tuple[_Key, _Value]]) -> dict[_Key, _Value]:
    found = dict(pairs)
    for key, value in pairs:
        if found[key] != value:
            raise Error(f"{option} gives {key} two values")
    return found
