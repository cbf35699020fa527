"""The memory of a large result is used again, but only once nothing refers to it."""

from eqsat.runtime import memory
from programs import tensor


def address(array):
    return array.ctypes.data


def test_a_view_keeps_its_memory():
    blank = memory.allocator(tensor(1000, 301), False)
    first = blank()
    place, view = address(first), memoryview(first[3:].T)
    del first
    assert address(second := blank()) != place
    del view
    assert address(memory.allocator(tensor(1001, 301), False)()) == place != address(second)


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_IDLE_BYTES", 5 << 20)
    arrays = [memory.allocator(tensor(512, 1024), False)() for _ in range(6)]
    arrays.clear()
    assert sum(size * len(kept) for size, kept in memory._IDLE.items()) == 4 << 20
