"""Writes LLVM modules as text: functions, loops, branches and mutable cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from eqsat.codegen.llvm.emitter import Emitter
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

INDEX = DType.ui64

# In characters. LLVM compiles the smallest in tens of milliseconds, the largest in under a second.
_SMALLEST_MODULE = 30_000
_LARGEST_MODULE = 400_000
_GLOBAL_NAME = re.compile(r"@([\w.]+)")


class Assembly:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.declarations: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def define(self, function: Function, stem: str) -> str:
        """Adds `function` and returns its name. Equal functions are compiled once."""
        return self._names.setdefault(function.text(), f"{stem}.{len(self._names)}")

    def __str__(self) -> str:
        return self._module(self._names, self.declarations.values())

    def modules(self, wanted: int) -> list[str]:
        """The functions split into about `wanted` modules, or more if those would be large."""
        share = sum(map(len, self._names)) // wanted
        share = max(_SMALLEST_MODULE, min(_LARGEST_MODULE, share))
        groups: list[list[str]] = []
        room = 0
        for body in self._names:
            if room <= 0:
                groups.append([])
                room = share
            groups[-1].append(body)
            room -= len(body)
        declarations = self.declarations | {
            name: f"declare void @{name}{body[: body.index('{')]}"
            for body, name in self._names.items()
        }

        def needed(group: list[str]) -> list[str]:
            named = {name for body in group for name in _GLOBAL_NAME.findall(body)}
            return [declarations[name] for name in sorted(named - set(map(self._names.get, group)))]

        return [self._module(group, needed(group)) for group in groups]

    def _module(self, bodies: Iterable[str], declarations: Iterable[str]) -> str:
        definitions = (f"define void @{self._names[body]}{body}" for body in bodies)
        # Without these widths LLVM splits 512-bit vectors in two on most processors.
        bits = 8 * self.target.vector_bytes
        attributes = (
            f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" '
            f'"prefer-vector-width"="{bits}" }}'
        )
        return "\n".join([*declarations, *definitions, attributes])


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
    """An LLVM function that returns void. Its pointer parameters are `noalias`."""

    def __init__(self, assembly: Assembly) -> None:
        super().__init__(assembly.target, assembly.declarations)
        self.assembly = assembly
        self._parameters: list[str] = []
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

    def call(self, callee: str, arguments: Sequence[Value | Pointer]) -> None:
        self.emit(f"call void @{callee}({', '.join(map(str, arguments))})")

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
        return f"({', '.join(self._parameters)}) #0 {{\n  {body}\n}}"


def function_of(value: Value) -> Function:
    """The function that `value` belongs to, for emitting control flow or allocas next to it."""
    assert isinstance(value.function, Function)
    return value.function
