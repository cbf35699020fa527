"""Writes LLVM modules as text: functions, loops, branches and mutable cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from eqsat.codegen.llvm.emitter import Emitter
from eqsat.codegen.llvm.merging import TABLE, Definition, marked, merged, table_of
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

INDEX = DType.ui64

# In characters. LLVM compiles the smallest in ten milliseconds, the largest in under a second.
_SMALLEST_MODULE = 4_000
_LARGEST_MODULE = 400_000
_GLOBAL_NAME = re.compile(r"@([\w.]+)")


class Assembly:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.declarations: dict[str, str] = {}
        self.kernels: set[str] = set()  # the functions that take a table of constants
        self._names: dict[str, str] = {}
        self._shared: set[str] = set()
        self._merging_freely: set[str] = set()

    def define(self, function: Function, stem: str) -> str:
        """Adds `function` and returns its name. Equal functions are compiled once."""
        name = self._names.setdefault(function.text(), f"{stem}.{len(self._names)}")
        if function.is_kernel:
            self.kernels.add(name)
        if function.merges_freely:
            self._merging_freely.add(name)
        return name

    def define_shared(self, name: str, write: Callable[[], Function]) -> str:
        """Adds a function that is the same in every program, and so gets a module of its own."""
        if name not in self._shared:
            self._shared.add(name)
            self._names[f"{write().text()} ; {name}"] = name
        return name

    def __str__(self) -> str:
        return self._module(merged(self._names, self._merging_freely), self.declarations.values())

    def modules(self, wanted: int) -> list[str]:
        """About `wanted` modules, or more if those would be large, and then the shared ones."""
        definitions = merged(self._names, self._merging_freely)
        own = [each for each in definitions if each.name not in self._shared]
        share = sum(len(each.text) for each in own) // wanted
        share = max(_SMALLEST_MODULE, min(_LARGEST_MODULE, share))
        groups: list[list[Definition]] = []
        room = 0
        for definition in own:
            if not groups or room < len(definition.text) // 2:
                groups.append([])
                room = share
            groups[-1].append(definition)
            room -= len(definition.text)
        # The largest start first, so that the threads end together.
        groups.sort(key=lambda group: -sum(len(each.text) for each in group))
        groups += ([each] for each in definitions if each.name in self._shared)
        declarations = self.declarations | {each.name: each.declaration for each in definitions}

        def needed(group: list[Definition]) -> list[str]:
            named = {name for each in group for name in _GLOBAL_NAME.findall(each.text)}
            return [declarations[name] for name in sorted(named - {each.name for each in group})]

        return [self._module(group, needed(group)) for group in groups]

    def _module(self, definitions: Iterable[Definition], declarations: Iterable[str]) -> str:
        # Without these widths LLVM splits 512-bit vectors in two on most processors.
        bits = 8 * self.target.vector_bytes
        attributes = (
            f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" '
            f'"prefer-vector-width"="{bits}" }}'
        )
        return "\n".join([*declarations, *(each.text for each in definitions), attributes])


class Cell:
    """A mutable variable, which LLVM keeps in a register."""

    def __init__(self, initial: Value) -> None:
        self._initial = initial
        self._slot = function_of(initial).allocate(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self._initial.derive(f"load {self._initial.type}, {self._slot}")

    def set(self, value: Value) -> None:
        value.function.emit(f"store {value.splat(self._initial.lanes)}, {self._slot}")


class Function(Emitter):
    """An LLVM function that returns void. Its pointer parameters are `noalias`.

    A kernel may be merged with others, so it takes a table of constants before its parameters.
    """

    def __init__(self, assembly: Assembly, is_kernel: bool = False) -> None:
        super().__init__(assembly.target, assembly.declarations)
        self.assembly = assembly
        self.is_kernel = is_kernel
        self.is_optimized = True
        self.merges_freely = False  # its inner loops use few of its constants
        self._parameters = [f"ptr {TABLE}"] if is_kernel else []
        self._allocations: list[str] = []

    def pointer_parameter(self, dtype: DType = DType.ui8) -> Pointer:
        name = self.fresh("%p")
        self._parameters.append(f"ptr noalias {name}")
        return Pointer(self, name, dtype)

    def index_parameter(self) -> Value:
        value = Value(self, self.fresh("%p"), INDEX)
        self._parameters.append(str(value))
        return value

    def index(self, value: Value | int) -> Value:
        return constant(self, INDEX, value) if isinstance(value, int) else value

    def allocate(self, type: str) -> Pointer:
        name = self.fresh("%s")
        self._allocations.append(f"{name} = alloca {type}")
        return Pointer(self, name)

    def address_of(self, symbol: str) -> Pointer:
        return Pointer(self, marked("ptr", f"@{symbol}"))

    def call(self, callee: str | Pointer, arguments: Sequence[Value | Pointer]) -> None:
        if isinstance(callee, str):
            if callee in self.assembly.kernels:
                arguments = [self.address_of(table_of(callee)), *arguments]
            callee = self.address_of(callee)
        self.emit(f"call void {callee.name}({', '.join(map(str, arguments))})")

    def jump(self, label: str) -> None:
        self.emit(f"br label %{label}")

    def branch(self, condition: Value, on_true: str, on_false: str) -> None:
        self.emit(f"br {condition}, label %{on_true}, label %{on_false}")

    def place(self, label: str) -> None:
        self.emit(f"{label}:")

    def return_if(self, condition: Value) -> None:
        with self.when(condition):
            self.emit("ret void")
            self.place(self.fresh("dead"))

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, end = self.fresh("then"), self.fresh("end")
        self.branch(condition, body, end)
        self.place(body)
        yield
        self.jump(end)
        self.place(end)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int) -> Iterator[Value]:
        body, end = self.fresh("loop"), self.fresh("end")
        counter = Cell(self.index(start))
        self.branch(self.index(start) < stop, body, end)
        self.place(body)
        current = counter.get()
        yield current
        following = current.derive(f"add nuw nsw {current}, 1")
        counter.set(following)
        self.branch(following < stop, body, end)
        self.place(end)

    @contextmanager
    def as_long_as(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, end = self.fresh("test"), self.fresh("step"), self.fresh("end")
        self.jump(test)
        self.place(test)
        self.branch(condition(), body, end)
        self.place(body)
        yield
        self.jump(test)
        self.place(end)

    def text(self) -> str:
        body = "\n  ".join([*self._allocations, *self._lines, "ret void"])
        attributes = "#0" if self.is_optimized else "#0 noinline optnone"
        return f"({', '.join(self._parameters)}) {attributes} {{\n  {body}\n}}"


def function_of(value: Value) -> Function:
    """The function that `value` belongs to, for emitting control flow or allocas next to it."""
    assert isinstance(value.function, Function)
    return value.function
