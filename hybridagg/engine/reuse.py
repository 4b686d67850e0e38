"""Keeps the drivers of runs that are over, since a world is far quicker to rewind than to build."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Hashable

from ..program.program import Program
from .driver import Driver
from .initial import Starts
from .settings import Settings

MOST_SHAPES = 8
_PATCHED = {"seed", "replication", "parameters", "initial", "inputs", "progress", "horizon"}
_built_in = operator.attrgetter(
    *(x.name for x in dataclasses.fields(Settings) if x.name not in {*_PATCHED, "method", "record"})
)
"""What a world is built for. Each `method` has a program of its own."""


def driver_for_run(program: Program, settings: Settings) -> Driver:
    """The first run of each shape takes no image, since there may be no second."""
    record: object = (
        tuple(settings.record) if isinstance(settings.record, list) else settings.record
    )
    shape = _built_in(settings), record, tuple(settings.parameters), tuple(settings.initial)
    is_repeated = shape in program.spares
    if driver := _spare(program, shape):
        driver.restart(settings)
        return driver
    driver = Driver(program, settings)
    if is_repeated and driver.is_small:
        driver.keep_image(shape)
    return driver


def driver_for_batches(starts: Starts, settings: Settings) -> Driver:
    program, shape = starts.program, _built_in(settings)
    if driver := _spare(program, shape):
        driver.adopt_settings(settings)
        return driver
    driver = Driver(program, settings, starts)
    driver.keep_image(shape if driver.is_small else None)
    return driver


def release(driver: Driver) -> None:
    """Its run has ended well, and nothing will ask the driver about it again."""
    if driver.memory.is_large:
        driver.program.spares.pop(driver.shape, None)  # so the next takes no image in vain
    elif driver.shape is not None:
        driver.program.spares.get(driver.shape, []).append(driver)


def _spare(program: Program, shape: Hashable) -> Driver | None:
    try:
        return program.spares[shape].pop()  # in one step, since threads share the list
    except LookupError:
        if len(program.spares) > MOST_SHAPES:
            program.spares.clear()
        program.spares.setdefault(shape, [])
        return None
