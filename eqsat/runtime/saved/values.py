"""IR and machine code as JSON, with their bulk in the blobs of an archive.

A tuple is a list, and a value that JSON lacks is an object whose one key says what it is.
"""

from __future__ import annotations

import json
from dataclasses import fields
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, TensorType
from eqsat.runtime.binary import Binary
from eqsat.runtime.saved.archive import Archive, ArchiveWriter


class Encoder:
    def __init__(self, archive: ArchiveWriter) -> None:
        self._archive = archive
        self._spans: dict[tuple[bytes, int], list[int]] = {}  # equal bytes are stored once

    def value(self, value: object) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case tuple() if type(value) is tuple:
                return list(map(self.value, value))
            case bytes():
                return {"bytes": self._archive.add(value)}
            case DType():
                return {"dtype": value.name}
            case TensorType():
                return {"type": [value.dtype.name, value.shape]}
            case Literal():
                span = self._span(value)
                return {"constant": [self.value(value.type), value.digest.hex(), span]}
            case Region():
                return {"region": self._region(value)}
            case Binary():
                return {"binary": [self.value(getattr(value, f.name)) for f in fields(value)]}
        raise TypeError(f"no encoding for {type(value).__name__}")

    def apart(self, value: object) -> list[int]:
        """Encodes into a blob, which a reader parses only if it needs the value."""
        return self._archive.add(json.dumps(self.value(value), separators=(",", ":")).encode())

    def _span(self, literal: Literal) -> list[int]:
        key = literal.digest, literal.stored * literal.type.dtype.bytes
        if key not in self._spans:
            self._spans[key] = self._archive.add(literal.data.reshape(-1).view(np.uint8).data)
        return self._spans[key]

    def _region(self, region: Region) -> dict[str, Any]:
        nodes = [
            [node.op, node.operands, {name: self.value(x) for name, x in node.attrs.items()}]
            for node in region.nodes[len(region.parameters) :]
        ]
        parameters = self.value(region.parameters)
        return {"parameters": parameters, "nodes": nodes, "results": region.results}


class Decoder:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def value(self, encoded: Any) -> Any:
        match encoded:
            case list():
                return tuple(map(self.value, encoded))
            case {"bytes": span}:
                return self._archive.blob(span).tobytes()
            case {"dtype": name}:
                return DType[name]
            case {"type": [name, shape]}:
                return TensorType(tuple(shape), DType[name])
            case {"constant": [type, digest, span]}:
                return self._literal(self.value(type), bytes.fromhex(digest), span)
            case {"region": region}:
                return self._region(region)
            case {"binary": values}:
                return Binary(*self.value(values))
            case dict():
                raise Error(f"it has a value of the unknown kind {', '.join(encoded)}")
        return encoded

    def apart(self, span: list[int]) -> Any:
        return self.value(json.loads(self._archive.blob(span).tobytes()))

    def _literal(self, type: TensorType, digest: bytes, span: list[int]) -> Literal:
        data = self._archive.blob(span).view(type.dtype.numpy)
        return Literal.identified(type, digest, data.reshape(() if len(data) == 1 else type.shape))

    def _region(self, encoded: dict[str, Any]) -> Region:
        """Types are inferred anew, which also checks the program."""
        from eqsat.ir.builder import Builder
        from eqsat.ir.ops import OPS

        builder = Builder(self.value(encoded["parameters"]))
        for op, operands, attributes in encoded["nodes"]:
            if op not in OPS:
                raise Error(f"it has the unknown op '{op}'")
            builder.add(op, *operands, **{name: self.value(x) for name, x in attributes.items()})
        return builder.finish(encoded["results"])
