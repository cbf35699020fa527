"""What the manifest of a saved program holds. docs/saved-programs.md specifies it.

Machine code is used only by the source, the processor and the thread count that made it. All else
is a promise: every later release reads it, and compiles the optimized programs again.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from inspect import Parameter
from typing import TYPE_CHECKING, Any, BinaryIO

from eqsat.cache import caching
from eqsat.compiled.options import Options
from eqsat.compiled.stages import Build, compiled
from eqsat.compiled.templates import DocumentTemplate, FunctionTemplate, Template
from eqsat.errors import Error, Source
from eqsat.fingerprint import source_fingerprint
from eqsat.ir.graph import Region
from eqsat.ir.signature.ports import Interface, Port
from eqsat.ir.types import DType
from eqsat.optimizer.budget import Limits
from eqsat.runtime.jit import host_target
from eqsat.runtime.saved.archive import Archive, ArchiveWriter
from eqsat.runtime.saved.values import Decoder, Encoder
from eqsat.runtime.threads.pool import thread_count

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule

_DTYPES = {dtype.numpy_name: dtype for dtype in DType}


@dataclass(frozen=True)
class Contents:
    interface: Interface
    options: Options
    builds: Mapping[Hashable, Callable[[], Build]]  # by the key of their calls
    template: Template | None  # None for fixed sizes, whose one build has the key None


def write_contents(contents: Contents, file: BinaryIO) -> None:
    archive = ArchiveWriter(file)
    encoder, options = Encoder(archive), contents.options
    manifest = {
        "inputs": list(map(_encoded_port, contents.interface.inputs)),
        "outputs": list(map(_encoded_port, contents.interface.outputs)),
        "threads": options.threads,
        "cache": bool(options.cache),
        "maker": _maker(),
        **_encoded_template(contents.template, options, encoder),
        "builds": [_encoded_build(key, make(), encoder) for key, make in contents.builds.items()],
    }
    archive.finish(manifest)


def read_contents(archive: Archive, function: bytes | None, threads: int | None) -> Contents:
    """`function` is the pickle of a traced function. `threads` replaces the saved option."""
    manifest, decoder = archive.manifest, Decoder(archive)
    with _decoding(archive):
        inputs, outputs = (tuple(map(_port, manifest[key])) for key in ("inputs", "outputs"))
        interface = Interface(inputs, outputs)
        options = Options(threads=threads or manifest["threads"], cache=manifest["cache"])
        template: Template | None = None
        if "options" in manifest:
            options = _with_optimizer_options(options, manifest["options"])
        if "document" in manifest:
            template = _document_template(manifest["document"], interface, decoder)
        elif "parameters" in manifest:
            template = FunctionTemplate(function, _signature(manifest["parameters"]))
        builds = {
            decoder.value(build["key"]): partial(_build, archive, build, options)
            for build in manifest["builds"]
        }
        return Contents(interface, options, builds, template)


@contextmanager
def _decoding(archive: Archive) -> Iterator[None]:
    """A file with a right checksum fails here only if a later release wrote it."""
    try:
        yield
    except (Error, LookupError, TypeError, ValueError, AttributeError) as error:
        reason = error.message if isinstance(error, Error) else repr(error)
        raise Error(f"cannot read {archive.name}, which may need a later eqsat: {reason}") from None


def _maker() -> dict[str, Any]:
    return {"source": source_fingerprint().hex(), "processor": asdict(host_target())}


def _encoded_port(port: Port) -> list[Any]:
    return [port.name, port.shape, None if port.dtype is None else _DTYPES[port.dtype.name].name]


def _port(encoded: list[Any]) -> Port:
    name, shape, dtype = encoded
    return Port(name, None if shape is None else tuple(shape), dtype and DType[dtype].numpy)


def _encoded_build(key: Hashable, build: Build, encoder: Encoder) -> dict[str, Any]:
    if _calls_python(body := build.body()):
        raise Error("a program with a Python callback cannot be saved or pickled")
    program, code = encoder.apart(body), encoder.apart(build.binary)
    return {
        "key": key,
        "program": program,
        "threads": build.threads,
        "code": code,
        "checks_bounds": build.checks_bounds,
    }


def _calls_python(region: Region) -> bool:
    is_own = any(node.op == "callback" for node in region.nodes)
    return is_own or any(map(_calls_python, region.inner_regions()))


def _build(archive: Archive, encoded: dict[str, Any], options: Options) -> Build:
    def decoded(part: str) -> Any:
        with _decoding(archive):
            return Decoder(archive).apart(encoded[part])

    body, threads = cache(partial(decoded, "program")), thread_count(options.threads)
    checks_bounds = encoded.get("checks_bounds", False)
    if archive.manifest.get("maker") == _maker() and encoded.get("threads") == threads:
        return Build(decoded("code"), threads, body, checks_bounds)
    with caching(options.cache):
        return replace(compiled(body(), threads), checks_bounds=checks_bounds)


def _encoded_template(
    template: Template | None, options: Options, encoder: Encoder
) -> dict[str, Any]:
    if template is None:
        return {}
    encoded: dict[str, Any] = {"options": _encoded_options(options)}
    if isinstance(template, FunctionTemplate):
        encoded["parameters"] = [
            [each.name, each.kind.name, each.default is not Parameter.empty]
            for each in template.signature.parameters.values()
        ]
    else:
        document = template.document
        encoded["document"] = {
            "format": document.format,
            "name": document.path.name if document.path else document.name.rpartition("/")[2],
            "content": encoder.value(document.content),
            "weights": {name: encoder.value(x) for name, x in document.weights.items()},
        }
    return encoded


def _document_template(encoded: Any, interface: Interface, decoder: Decoder) -> DocumentTemplate:
    from eqsat.frontends.loading import Document

    weights = {name: decoder.value(x) for name, x in encoded["weights"].items()}
    content = decoder.value(encoded["content"])
    return DocumentTemplate(
        Document(encoded["format"], encoded["name"], content, weights), interface
    )


def _signature(encoded: list[Any]) -> inspect.Signature:
    return inspect.Signature([
        Parameter(name, getattr(Parameter, kind), default=None if is_optional else Parameter.empty)
        for name, kind, is_optional in encoded
    ])  # fmt: skip


def _encoded_options(options: Options) -> dict[str, Any]:
    if options.optimize and not _is_builtin(options.cost):
        raise Error(
            "a program with open sizes and your own cost model cannot be saved, since new sizes "
            "need the model; compile a module of fixed sizes instead"
        )
    return {
        "optimize": bool(options.optimize),
        "fast_math": bool(options.fast_math),
        "check_bounds": bool(options.check_bounds),
        "cost": options.cost if _is_builtin(options.cost) else "cpu",
        "extractor": options.extractor,
        "assume": options.assume,
        "limits": asdict(options.limits),
        "rules": None if options.rules is None else _encoded_rules(options.rules),
    }


def _is_builtin(cost: object) -> bool:
    return isinstance(cost, str) and ":" not in cost


def _with_optimizer_options(options: Options, encoded: dict[str, Any]) -> Options:
    plain = {name: encoded[name] for name in ("optimize", "fast_math", "cost", "extractor")}
    plain["check_bounds"] = encoded.get("check_bounds", False)
    rules = None if encoded["rules"] is None else _SavedRules(encoded["rules"])
    assume = tuple(map(tuple, encoded.get("assume", ())))
    return replace(options, assume=assume, limits=Limits(**encoded["limits"]), rules=rules, **plain)


def _encoded_rules(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    """The names of the rules, by file. A default rule's file has no text."""
    from eqsat.dsl.defaults import builtin_rules

    defaults = set(builtin_rules())
    files: dict[str | None, dict[str, Any]] = {}
    for rule in rules:
        text = None if rule in defaults else rule.location.source.text
        entry = files.setdefault(text, {"file": text and rule.file, "text": text, "names": []})
        entry["names"].append(rule.name)
        others = {source.text for source in rule._declaring_sources()}
        entry["declarations"] = sorted(others.union(entry.get("declarations", ())))
    return list(files.values())


class _SavedRules:
    """Parsed only when a new size is built, so that loading needs no parser."""

    def __init__(self, files: list[dict[str, Any]]) -> None:
        self._files = files

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    @cached_property
    def _rules(self) -> list[Rule]:
        from eqsat.dsl.defaults import builtin_rules
        from eqsat.dsl.library import rules_defined_in

        def defined(entry: dict[str, Any]) -> Iterable[Rule]:
            if entry["text"] is None:
                return builtin_rules()
            others = (Source(entry["file"], text) for text in entry.get("declarations", ()))
            return rules_defined_in(Source(entry["file"], entry["text"]), entry["names"], others)

        return [r for entry in self._files for r in defined(entry) if r.name in entry["names"]]
