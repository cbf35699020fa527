"""Makes constants of a model's weights, and notices when one changes.

A tensor's version counter misses writes through `.data` and NumPy. So a weight is sealed instead:
its storage is marked copy-on-write, with no second owner. PyTorch clears that mark, and copies
nothing, whenever it hands out a pointer to write through. Pointers that it handed out earlier
escape this, so a weight is sealed only if no other tensor or array shares its memory.
A small one that cannot be sealed is compared with a copy on each call.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, ref

import torch

from eqsat.frontends.torch.plan import LOG
from eqsat.frontends.torch.tensors import holds, literal_of
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, TensorType

_MOST_CHANGES = 1  # such as loading a checkpoint; weights that change more often are arguments
_MOST_FALSE_ALARMS = 16  # each costs a pass over the weights whose seal was broken
_MOST_COMPARED_BYTES = 1 << 14
_SOLE_OWNERS = 2  # of a storage: its tensor, and the Python object through which we ask

# By storage. Several graphs may watch one weight, and each must learn that it was sealed anew.
_SEALS: WeakKeyDictionary[Any, object] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Frozen:
    witness: object  # the seal, or else the bytes
    view: tuple[Any, ...]
    type: TensorType
    digest: bytes
    copy: Callable[[], Array | None]  # a weak reference to the constant's elements

    def is_intact(self, x: Any) -> bool:
        now = _bytes_of(x) if isinstance(self.witness, bytes) else _seal_on(x)
        return now == self.witness and _view(x) == self.view


class Weights:
    """Those of one graph, by their nodes. The caller serializes its use."""

    def __init__(self, candidates: Iterable[Any]) -> None:
        self._candidates = set(candidates)
        self._frozen: dict[Any, _Frozen] = {}
        self._changes = 0
        self._false_alarms = 0

    def constant(self, node: Any, x: Any, type: TensorType) -> Literal | None:
        """The value of an input, if it is a weight that is watched from now on."""
        if frozen := self._frozen.get(node):
            return literal_of(x, type, frozen.digest)
        if node not in self._candidates:
            return None
        if (witness := _sealed(x) or _bytes_of(x)) is None:
            LOG.info("eqsat takes weight %s as an argument: something shares its memory", node)
            return None
        literal = literal_of(x, type)
        self._frozen[node] = _Frozen(witness, _view(x), type, literal.digest, ref(literal.data))
        return literal

    def have_changed(self, inputs: Mapping[Any, Any]) -> bool:
        """Whether any constant that was given out is stale, or can no longer be watched."""
        suspects = [node for node, each in self._frozen.items() if not each.is_intact(inputs[node])]
        if not suspects:
            return False
        changed = [node for node in suspects if not self._is_unchanged(node, inputs[node])]
        self._changes += bool(changed)
        self._false_alarms += not changed
        if self._false_alarms > _MOST_FALSE_ALARMS:
            changed = suspects
        if self._changes > _MOST_CHANGES or self._false_alarms > _MOST_FALSE_ALARMS:
            self._candidates.difference_update(changed)
        for node in changed:
            self._frozen.pop(node, None)
        return bool(changed)

    def _is_unchanged(self, node: Any, x: Any) -> bool:
        """Seals the weight again, since a pointer to write through may have been only read."""
        old = self._frozen.pop(node)
        if (copy := old.copy()) is not None and _view(x) == old.view and holds(x, copy):
            seal = _sealed(x) or _bytes_of(x)
            self._frozen[node] = replace(old, witness=seal)
            return seal is not None
        now = self.constant(node, x, old.type) if x.shape == old.type.shape else None
        return now is not None and now.digest == old.digest


def _view(x: Any) -> tuple[Any, ...]:
    return x.const_data_ptr(), x.shape, x.stride()


def _bytes_of(x: Any) -> bytes | None:
    is_plain = x.is_contiguous() and not x._is_zerotensor()
    if not is_plain or x.nbytes > _MOST_COMPARED_BYTES:
        return None
    return ctypes.string_at(x.const_data_ptr(), x.nbytes)


def _seal_on(x: Any) -> object | None:
    return _SEALS.get(x.untyped_storage()) if torch._C._is_cow_tensor(x) else None


def _sealed(x: Any) -> object | None:
    """The weight's seal, or None if a write to it could go unnoticed."""
    if seal := _seal_on(x):
        return seal
    if torch._C._storage_Use_Count(x.untyped_storage()._cdata) > _SOLE_OWNERS:
        return None
    if x._use_count() > 1 and not x.requires_grad:  # DLPack may hold this very tensor
        return None
    with torch.inference_mode(x.is_inference()), torch.no_grad():
        if not _marked(x):
            if x._use_count() > 1 or not _is_privately_mapped(x.const_data_ptr()):
                return None
            # Checkpoints are loaded so. Only memory that PyTorch allocated can have the mark.
            x.data = x.clone()
            if not _marked(x):
                return None
    seal = _SEALS[x.untyped_storage()] = object()
    return seal


def _marked(x: Any) -> bool:
    try:
        torch._lazy_clone(x)
    except RuntimeError:
        return False
    return bool(torch._C._is_cow_tensor(x))


def _is_privately_mapped(address: int) -> bool:
    """Whether the address lies in this process's own copy of a file. Only Linux tells."""
    try:
        mappings = Path("/proc/self/maps").read_bytes().splitlines()
    except OSError:
        return False
    for span, permissions, _, _, inode, *_ in map(bytes.split, mappings):
        start, end = (int(bound, 16) for bound in span.split(b"-"))
        if start <= address < end:
            return permissions.endswith(b"p") and inode != b"0"
    return False
