"""A script that prints its standard input as MLIR text, through jaxlib.

Its argument is the format: `bytecode`, or `export` for a serialized `jax.export`.
"""

import importlib
import re
import sys
from contextlib import suppress
from typing import Any

_LARGE_BYTES = 1 << 20
_PLACEHOLDER = re.compile(r"(dense_resource<eqsat_weight\w*+>)")


def _jaxlib(name: str) -> Any:
    return importlib.import_module(f"jaxlib.mlir.{name}")


def make_context() -> Any:
    """One that knows the dialects that JAX writes."""
    ir = _jaxlib("ir")
    registry, context = ir.DialectRegistry(), ir.Context()
    _jaxlib("_mlir_libs._jax_mlir_ext").register_dialects(registry)
    context.append_dialect_registry(registry)
    for dialect in ("stablehlo", "chlo", "sdy"):
        _jaxlib(f"dialects.{dialect}").register_dialect(context)
    _jaxlib("dialects.mhlo").register_mhlo_dialect(context)
    context.load_all_available_dialects()
    context.allow_unregistered_dialects = True
    return context


def _bytecode_in_export(data: bytes) -> bytes:
    # `jax.export.deserialize` also rebuilds pytrees, whose classes only the exporter knows.
    schema = importlib.import_module("jax._src.export.serialization_generated")
    return bytes(schema.Exported.GetRootAs(data).MlirModuleSerializedAsNumpy().data)


def _parse(format: str, data: bytes) -> Any:
    bytecode = _bytecode_in_export(data) if format == "export" else data
    del data
    context = make_context()
    if b"StableHLO_v" in bytecode[:32]:  # the producer, which follows the magic and the version
        return _jaxlib("dialects.stablehlo").deserialize_portable_artifact(context, bytecode)
    return _jaxlib("ir").Module.parse(bytecode, context)


class _Output:
    """Writes the digits of large constants itself, since MLIR would hold three copies of them."""

    def __init__(self) -> None:
        self._weights: dict[str, memoryview] = {}
        self._line: list[str] = []

    def take_weight(self, op: Any) -> Any:
        ir = _jaxlib("ir")
        with suppress(BufferError, TypeError):  # a type that Python's buffers lack
            if op.name == "stablehlo.constant":
                data = memoryview(value := op.attributes["value"])
                if data.nbytes > _LARGE_BYTES and not value.is_splat and data.format != "?":
                    text = f"dense_resource<eqsat_weight{len(self._weights)}> : {value.type}"
                    weight, placeholder = data.cast("B"), ir.Attribute.parse(text, op.context)
                    self._weights[str(placeholder).partition(" ")[0]] = weight
                    op.attributes["value"] = placeholder
        return ir.WalkResult.ADVANCE

    def write(self, piece: str) -> None:
        self._line.append(piece)
        if "\n" in piece:
            self.flush()

    def flush(self) -> None:
        write = sys.stdout.buffer.write
        for part in _PLACEHOLDER.split("".join(self._line)):
            if data := self._weights.get(part):
                write(b'dense<"0x')
                for at in range(0, len(data), _LARGE_BYTES):
                    write(data[at : at + _LARGE_BYTES].hex().upper().encode())
                part = '">'
            write(part.encode())
        self._line.clear()


if __name__ == "__main__":
    module, output = _parse(sys.argv[1], sys.stdin.buffer.read()), _Output()
    module.operation.walk(output.take_weight)
    module.operation.print(file=output)
    output.flush()
