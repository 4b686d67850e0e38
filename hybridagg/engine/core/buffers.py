"""Rows in a `Buffer`: appended, or kept as a heap ordered by their first two numbers."""

from __future__ import annotations

from .records import Buffer, World


def append(world: World, buffer: Buffer, width: int) -> int:
    """Make room for a row, and return where it starts. `buffer.data` may have moved."""
    row = buffer.size
    if row + width > buffer.capacity:
        world.grow(world, buffer, row + width)
    buffer.size = row + width
    return row


def copy(source: list[float], start: int, target: list[float], at: int, count: int) -> None:
    for j in range(count):
        target[at + j] = source[start + j]


def precedes(data: list[float], row: int, key: float, tie: float) -> bool:
    return (data[row] < key) | ((data[row] == key) & (data[row + 1] < tie))  # with no branch


def heap_insert(world: World, heap: Buffer, width: int, key: float, tie: float) -> int:
    """Open a row with this key, and return where it starts, for the caller to fill in."""
    row = append(world, heap, width)
    data = heap.data
    place = row // width
    while place > 0:
        place = (place - 1) >> 1
        if precedes(data, place * width, key, tie):
            break
        copy(data, place * width, data, row, width)
        row = place * width
    data[row] = key
    data[row + 1] = tie
    return row


def heap_remove(heap: Buffer, width: int) -> None:
    """Drop the first row."""
    data = heap.data
    last = heap.size = heap.size - width
    copy(data, last, data, heap_reopen(heap, width, data[last], data[last + 1]), width)


def heap_reopen(heap: Buffer, width: int, key: float, tie: float) -> int:
    """Drop the first row, and open one with this key as `heap_insert` does."""
    data, row, end = heap.data, 0, heap.size
    while 2 * row + width < end:
        child = 2 * row + width
        if child + width < end:
            child += width * precedes(data, child + width, data[child], data[child + 1])
        if not precedes(data, child, key, tie):
            break
        copy(data, child, data, row, width)
        row = child
    data[row], data[row + 1] = key, tie
    return row
