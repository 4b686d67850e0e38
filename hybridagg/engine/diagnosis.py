"""Turns what ended the loop into an error that names the cause and the remedy."""

from __future__ import annotations

from ..errors import SimulationError, ZenoError
from .core import faults
from .driver import Driver
from .interpreted.namespace import UserError
from .services import RecordingFull
from .zeno import Zeno

_CAUSES = {
    faults.ARITHMETIC: "a formula has no finite value: it divides by zero, overflows, takes a "
    "root or logarithm outside its domain, reads the front of an empty queue, or is a Piecewise "
    "in which no branch holds. Guard it with only_if or Piecewise.",
    faults.NEGATIVE_DELAY: "a delay, period or duration is {:g}; it must not be negative. "
    "Bound it with sympy.Max, or draw it from a law that is positive.",
    faults.NEGATIVE_RATE: "the rate is {:g}; it must be finite and not negative. "
    "Write sympy.Max(rate, 0) if it is meant to stop at zero.",
    faults.NEGATIVE_HAZARD: "the rate turns negative. "
    "Write sympy.Max(rate, 0) if it is meant to stop at zero.",
    faults.EMPTY_POP: "pop() is taken of an empty queue. Add only_if=q.length > 0.",
    faults.EMPTY_FRONT: "the front of an empty queue is read. Add only_if=q.length > 0.",
    faults.COUPLED_SLIDING: "the state would slide along two switching surfaces that act on each "
    "other, or on one of over three inside another switch, where its motion is not defined. "
    "Give that case a mode, or smooth one switch.",
    faults.GRAZING: "the state only grazes the boundary, so the time of the event has no "
    "derivative. Move a parameter slightly.",
    faults.BAD_PERIOD: "the period is {:g}; it must be positive.",
    faults.BAD_DRAW: "a draw is given {:g}, which its law does not allow. Check its parameters.",
}


def diagnose(driver: Driver, error: Exception, t: float) -> SimulationError:
    world, catalog = driver.world, driver.program.catalog
    kind = driver.program.kinds[catalog.kind_of[world.culprit]]
    member = kind.form.rules[world.rule].member if world.rule >= 0 else 0
    path = catalog.aggregate_path(driver.program.leaf(world.culprit, member))
    label = kind.form.rules[world.rule].label if world.rule >= 0 else ""
    event = f", event {label!r}" if label else ""
    cls = SimulationError
    if isinstance(error, Zeno):
        cls, cause, t = ZenoError, error.cause, t + error.left
        event = ""
    elif isinstance(error, RecordingFull):
        cause = (
            "the recording has reached max_record. Raise that, or keep less: record='events', "
            "record=[paths], or record=False with measures."
        )
    elif type(error).__name__ == "Stall":
        cause = (
            "the flow cannot be followed any further: a state blows up, or a formula reaches the "
            "edge of its domain. Add an event that fires before that."
        )
    elif isinstance(error, faults.Fault | ArithmeticError | ValueError):
        cause = _CAUSES[world.fault].format(world.offence)
    else:
        raised = error.__cause__ if isinstance(error, UserError) else error
        cause = f"{type(raised).__name__}: {raised}"
    t = world.offence if world.fault == faults.NEGATIVE_HAZARD else t
    failure = cls(f"at t={t:.12g} in {path!r}{event}: {cause}")
    failure.time, failure.aggregate = t, path
    return failure
