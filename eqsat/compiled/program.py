"""The compiled programs that users hold: one of fixed sizes, and one that specializes."""

from __future__ import annotations

import io
import os
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from eqsat.cache import caching
from eqsat.compiled.arguments import awaits_out, in_order
from eqsat.compiled.options import Options
from eqsat.compiled.precedents import Precedents
from eqsat.compiled.saving import Contents, read_contents, write_contents
from eqsat.compiled.stages import Build, built
from eqsat.compiled.templates import Call, DocumentTemplate, FunctionTemplate, Template
from eqsat.errors import Error
from eqsat.files import replacing
from eqsat.frontends.tracer.names import signature_of
from eqsat.ir.graph import Region
from eqsat.ir.module import Module
from eqsat.ir.signature.ports import Interface, Port, ports_of
from eqsat.ir.signature.sizes import Sizes
from eqsat.runtime.executable import Executable
from eqsat.runtime.saved.archive import Archive, copy_archive
from eqsat.runtime.threads.pool import thread_count

if TYPE_CHECKING:
    from eqsat.frontends.loading import Document

MOST_SPECIALIZATIONS = 32


class Program(ABC):
    """Native code, as a function of NumPy arrays that any number of threads may call."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @abstractmethod
    def __call__(self, /, *arguments: Any, out: Any = None, **named: Any) -> Any:
        """Takes arguments by position or by name, and fills `out` if it is given."""

    @abstractmethod
    def _contents(self) -> Contents: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `eqsat.load_compiled`. A failure leaves any old file whole."""
        contents = self._contents()
        if isinstance(contents.template, FunctionTemplate) and not contents.builds:
            raise _nothing_to_save()
        with replacing(path) as file:
            write_contents(contents, file)

    def __reduce__(self) -> tuple[Any, ...]:
        contents, function = self._contents(), None
        if isinstance(contents.template, FunctionTemplate):
            function = contents.template.pickled_function()
            if function is None and not contents.builds:
                raise _nothing_to_save()
        write_contents(contents, file := io.BytesIO())
        return unpickled, (file.getvalue(), function)


class FixedProgram(Executable, Program):
    def __init__(self, build: Build, interface: Interface, options: Options) -> None:
        with caching(options.cache):  # the runtime's own code is compiled on first use
            super().__init__(build.binary, build.checks_bounds)
        self.build = build
        self.inputs, self.outputs = interface
        self._options = Options(threads=options.threads, cache=options.cache)

    @staticmethod
    def of(
        module: Module, options: Options, optimize: Callable[[Module], Region] | None = None
    ) -> FixedProgram:
        build, entry = built(module, options, optimize), module.entry
        return FixedProgram(
            build, _interface(build, entry.input_names, entry.output_names), options
        )

    def __call__(self, /, *arguments: Any, out: Any = None, **named: Any) -> Any:
        if out is None and not named:
            results = self._run(arguments)
            return results[0] if len(results) == 1 else tuple(results)
        if len(arguments) < len(self.inputs) or named:
            if out is not None and awaits_out(self.inputs, arguments):
                named["out"], out = out, None
            arguments = in_order(self.inputs, arguments, named)
        return Executable.__call__(self, *arguments, out=out)

    def _contents(self) -> Contents:
        interface = Interface(self.inputs, self.outputs)
        return Contents(interface, self._options, {None: lambda: self.build}, None)


class OpenProgram(Program):
    """Builds a `FixedProgram` for the sizes of each call, and keeps those used most recently."""

    def __init__(
        self,
        template: Template,
        options: Options,
        saved: Mapping[Hashable, Callable[[], Build]] | None = None,
    ) -> None:
        self.inputs, self.outputs = template.interface
        self._template = template
        self._options = options
        self._saved = saved or {}
        self._precedents = Precedents(options)
        self._programs: OrderedDict[Hashable, FixedProgram] = OrderedDict()
        self._building = threading.RLock()  # calls at sizes that are built do not wait for it

    def __call__(self, /, *arguments: Any, out: Any = None, **named: Any) -> Any:
        if out is not None and self._template.awaits_out(arguments):
            named["out"], out = out, None
        call = self._template.bind(arguments, named)
        return self._specialized(call)(*call.arrays, out=out)

    def specialized(self, *arguments: Any) -> FixedProgram:
        """The program that these arguments would run."""
        return self._specialized(self._template.bind(arguments, {}))

    def _specialized(self, call: Call) -> FixedProgram:
        with suppress(KeyError):  # not built, or evicted just now
            self._programs.move_to_end(call.key)
            return self._programs[call.key]
        with self._building, caching(self._options.cache):
            if (program := self._programs.get(call.key)) is None:
                saved = self._saved.get(call.key)
                build = saved() if saved else self._built(call)
                program = FixedProgram(build, _interface(build), self._options)
                self._programs[call.key] = program
                if len(self._programs) > MOST_SPECIALIZATIONS:
                    self._programs.popitem(last=False)
            return program

    def _built(self, call: Call) -> Build:
        return built(call.module(), self._options, self._precedents.optimized)

    def _contents(self) -> Contents:
        recent = {key: _constantly(each.build) for key, each in list(self._programs.items())}
        older = [item for item in self._saved.items() if item[0] not in recent]
        builds = dict([*older, *recent.items()][-MOST_SPECIALIZATIONS:])
        return Contents(self._template.interface, self._options, builds, self._template)

    def __repr__(self) -> str:
        names = ", ".join(port.name for port in self.inputs)
        return f"<native code for any sizes of ({names}), {len(self._programs)} built>"


def of_document(document: Document, options: Options) -> Program:
    found = document.module_or_interface(Sizes())
    if isinstance(found, Module):
        return FixedProgram.of(found, options)
    return specializing(DocumentTemplate(document, found), options)


def of_function(function: Callable[..., Any], options: Options) -> Program:
    return specializing(FunctionTemplate(function, signature_of(function)), options)


def specializing(template: Template, options: Options) -> Program:
    check_options(options)
    return OpenProgram(template, options)


def check_options(options: Options) -> None:
    """Refuses bad options at once, where nothing is built before the first call."""
    thread_count(options.threads)
    if options.optimize and (options.cost, options.extractor) != ("cpu", "auto"):
        from eqsat.extract.choices import cost_model, extractor_named

        cost_model(options.cost)
        extractor_named(options.extractor)


def restored(
    archive: Archive, function: bytes | None = None, threads: int | None = None
) -> Program:
    contents = read_contents(archive, function, threads)
    if contents.template is not None:
        return OpenProgram(contents.template, contents.options, contents.builds)
    if None not in contents.builds:
        raise Error(f"cannot read {archive.name}, which may need a later eqsat")
    return FixedProgram(contents.builds[None](), contents.interface, contents.options)


def unpickled(data: bytes, function: bytes | None) -> Program:
    """Pickles name this function, so it must stay where it is."""
    return restored(copy_archive("the pickled program", data), function)


def _interface(
    build: Build, inputs: tuple[str, ...] = (), outputs: tuple[str, ...] = ()
) -> Interface:
    parameters = build.binary.parameters
    return Interface(
        ports_of(parameters, inputs, "arg"), ports_of(build.results, outputs, "result")
    )


def _constantly(build: Build) -> Callable[[], Build]:
    return lambda: build


def _nothing_to_save() -> Error:
    return Error(
        "a Python function cannot be saved, only what was compiled of it: "
        "first call the program with each shape that it will need"
    )
