"""The entries of a queue: rows in order of arrival or, with keys, in a heap."""

from __future__ import annotations

from math import nan

from . import faults
from .buffers import append, copy, heap_insert, heap_remove
from .faults import fail
from .records import Buffer, World

KEYS = 2
"""The numbers before a keyed entry: its key, and a serial number that breaks ties."""


def push(world: World, queue: Buffer, width: int, keyed: bool, key: float) -> None:
    """Add `world.outgoing`."""
    if keyed:
        world.serial += 1
        row = heap_insert(world, queue, KEYS + width, key, float(world.serial)) + KEYS
    else:
        row = append(world, queue, width)
    copy(world.outgoing, 0, queue.data, row, width)


def pop(world: World, queue: Buffer, width: int, keyed: bool) -> None:
    if queue.size == 0:
        fail(world, faults.EMPTY_POP, 0.0)
    if keyed:
        heap_remove(queue, KEYS + width)
        return
    queue.head += width
    left = queue.size - queue.head
    if 4 * left <= queue.head:  # so rarely that a pop moves less than one row, on average
        copy(queue.data, queue.head, queue.data, 0, left)
        queue.head, queue.size = 0, left


def clear(world: World, queue: Buffer) -> None:
    queue.head = queue.size = 0


def peek(queue: Buffer, width: int, keyed: bool, field: int) -> float:
    return queue.data[(KEYS if keyed else queue.head) + field] if queue.size > 0 else nan


def present_entry(world: World, value: float) -> float:
    if value != value:
        fail(world, faults.EMPTY_FRONT, 0.0)
    return value
