"""Copies a code object, with hooks on its calls, subscripts and assignments to globals.

    f(a, b)     becomes   hooks.callee(f)(a, b)
    a[key]      becomes   a[key], after key, a = hooks.subscript((a, key))
    global g    g = v becomes g = hooks.published(v)

It works on bytecode, since a function from a prompt or from `exec` has no source. The copy has the
original's file, lines and variables, and still makes each call from its own frame.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from types import CodeType
from typing import Any

# Without a known stack layout and a library that knows the opcodes, code is run as it is.
_IS_SUPPORTED = sys.version_info < (3, 15) and find_spec("bytecode") is not None
if _IS_SUPPORTED:
    from bytecode import Bytecode, Instr

# A call has two slots below its arguments. Python 3.13 swapped them, and put the callee first.
_IS_CALLEE_FIRST = sys.version_info >= (3, 13)
_HAS_PRECALL = sys.version_info < (3, 12)

Step = tuple[Any, ...]  # an opcode's name, and its argument if it has one


@dataclass(frozen=True)
class Hooks:
    callee: Callable[[Any], Any]
    subscript: Callable[[tuple[Any, Any]], tuple[Any, Any]]
    published: Callable[[Any], Any]


def instrumented(code: CodeType, hooks: Hooks) -> CodeType:
    """The copy, nested functions included. On an unknown Python it is `code` itself."""
    return _instrumented(code, code.co_filename, hooks) if _IS_SUPPORTED else code


@lru_cache(maxsize=1024)
def _instrumented(code: CodeType, filename: str, hooks: Hooks) -> CodeType:
    """`filename` is part of the cache's key, since equal code objects may differ in it."""
    if code.co_consts and type(code.co_consts[-1]) is Hooks:
        return code
    program = Bytecode.from_code(code)
    items = list(program)
    program.clear()
    previous = Instr("NOP")
    for position, item in enumerate(items):
        if not isinstance(item, Instr):
            program.append(item)
            continue
        steps = _before(_opening(items, position), previous, hooks)
        program.extend(Instr(*step, location=item.location) for step in steps)
        program.extend(_in_place_of(item, hooks))
        previous = item
    copy = program.to_code()
    return copy.replace(co_consts=(*copy.co_consts, hooks))  # marks it as instrumented


def _opening(items: list[Any], position: int) -> Instr:
    """The instruction at `position`, or the call that it is a prefix of."""
    following = (items[at] for at in range(position, len(items)))
    return next(x for x in following if isinstance(x, Instr) and x.name != "KW_NAMES")


def _before(instruction: Instr, previous: Instr, hooks: Hooks) -> Iterator[Step]:
    if previous.name in ("KW_NAMES", "PRECALL"):  # nothing may come between these and their call
        return
    if (depth := _depth_of_callee(instruction)) and not _decorates(instruction, previous):
        swap = [("SWAP", depth)] if depth > 1 else []
        yield from (*swap, *_applying(hooks.callee), *swap)
    elif _is_subscript(instruction):
        yield from (("BUILD_TUPLE", 2), *_applying(hooks.subscript), ("UNPACK_SEQUENCE", 2))
    elif instruction.name == "STORE_GLOBAL":
        yield from _applying(hooks.published)


def _depth_of_callee(instruction: Instr) -> int:
    """Counted from 1 at the top of the stack. It is 0 for what is no call."""
    argument: Any = instruction.arg
    match instruction.name:
        case "PRECALL" | "CALL":
            above = argument
        case "CALL_KW":
            above = argument + 1
        case "CALL_FUNCTION_EX":
            above = 2 if sys.version_info >= (3, 14) else 1 + (argument & 1)
        case _:
            return 0
    return int(above + 1 + _IS_CALLEE_FIRST)


def _decorates(call: Instr, previous: Instr) -> bool:
    """Before 3.13, a decorator's call has the decorated object where others have the callee.

    It differs from the second call of `f()()` by ending earlier in the source than its operand.
    """
    if _IS_CALLEE_FIRST or call.arg or previous.name not in ("MAKE_FUNCTION", "CALL"):
        return False
    ours, operands = (
        (x.location.end_lineno or 0, x.location.end_col_offset or 0) if x.location else (0, 0)
        for x in (call, previous)
    )
    return ours <= operands


def _is_subscript(instruction: Instr) -> bool:
    if instruction.name == "BINARY_OP":
        return getattr(instruction.arg, "name", "") == "SUBSCR"
    return instruction.name == "BINARY_SUBSCR"


def _applying(hook: Callable[[Any], Any]) -> list[Step]:
    """Replaces the top of the stack by `hook` of it, called as a method of that value."""
    precall = [("PRECALL", 0)] if _HAS_PRECALL else []
    return [("LOAD_CONST", hook), ("SWAP", 2), *precall, ("CALL", 0)]


def _in_place_of(instruction: Instr, hooks: Hooks) -> list[Instr]:
    """Methods are loaded bound, so that each call has its callee in one slot."""
    name = instruction.name
    argument: Any = instruction.arg
    null: list[Step] = [("PUSH_NULL",)] if _IS_CALLEE_FIRST else [("PUSH_NULL",), ("SWAP", 2)]
    steps: list[Step]
    if name == "LOAD_METHOD":
        steps = [("LOAD_ATTR", argument), *null]
    elif name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and argument[0] is True:
        steps = [(name, (False, *argument[1:])), *null]
    elif name == "LOAD_CONST" and isinstance(argument, CodeType):
        steps = [(name, instrumented(argument, hooks))]
    else:
        return [instruction]
    return [Instr(*step, location=instruction.location) for step in steps]
