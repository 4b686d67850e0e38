"""Turns what ended the loop into an error that names the cause and the remedy."""

from __future__ import annotations

import signal
import traceback

from .. import hardware
from ..errors import SimulationError, ZenoError
from ..program.algebra import functions
from ..program.lanes.choice import MOST_FUSED
from ..program.passes.levels import has_levels
from .core import faults
from .culprits import Inquiry
from .driver import Driver
from .interpreted.namespace import UserError
from .populations import Overcrowded, path_of
from .services import RecordingFull
from .zeno import Zeno

_CAUSES = {
    faults.ARITHMETIC: "a formula has no finite value: it divides by zero, overflows, takes a "
    "root or logarithm outside its domain, reads the front of an empty queue, or is a Piecewise "
    "in which no branch holds. Guard it with only_if or Piecewise.",
    faults.NEGATIVE_DELAY: "a delay, period or duration is {:g}; it must not be negative. "
    "Bound it with sympy.Max, or draw it from a law that is positive.",
    faults.NEGATIVE_LAG: "the delay of ha.past is negative from here on, so it would read the "
    "future. Bound it with sympy.Max(delay, 0).",
    faults.NEGATIVE_RATE: "the rate is {:g}; it must be finite and not negative. "
    "Write sympy.Max(rate, 0) if it is meant to stop at zero.",
    faults.NEGATIVE_HAZARD: "the rate turns negative. "
    "Write sympy.Max(rate, 0) if it is meant to stop at zero.",
    faults.EMPTY_POP: "pop() is taken of an empty queue, or remove() of an entry that is not "
    "there. Add only_if=q.length > 0, or q.count(where) > 0.",
    faults.EMPTY_FRONT: "the front of an empty queue is read, or an entry that first() does not "
    "find. Add only_if=q.length > 0, or q.count(where) > 0.",
    faults.COUPLED_SLIDING: "the state would slide where its motion may not be unique: along two "
    "switching surfaces whose switches multiply or overpower each other, on one of over three "
    "inside another switch, or on one where a switch inside its branch has no value. Give that "
    "case a mode, or smooth one switch.",
    faults.HIDDEN_TWIN: "the state slides on a surface at which another formula switches too, but "
    "the two are spelled too differently to be blended together. Write both with one comparison.",
    faults.NO_SIDE: "a condition or a switch has no value, since it divides by a branch that is 0, "
    "or takes its logarithm. Guard it with another condition, or clear the fraction.",
    faults.GRAZING: "the state only grazes the boundary, so the time of the event cannot be "
    "differentiated. Move a parameter slightly.",
    faults.STEEP_ROOT: "a state starts at rest at the zero of a root, or a jump reads it there. "
    "The slope is infinite, so the run has no derivative. Move that value slightly.",
    faults.NEGATIVE_WEIGHT: "the weight of a measure is {:g}; it must not be negative.",
    faults.MANY_CLASSES: "by= of a measure has over {:g} values. Group them with sympy.floor.",
    faults.BAD_MEMBER: "a parameter of the new member is {:g}, against its assumptions. Check the "
    "signal or the draw that gives it.",
    faults.BAD_PERIOD: "the period is {:g}; it must be positive.",
    faults.BAD_DRAW: "a draw is given {:g}, which its law does not allow. Check its parameters.",
}


def _origin(error: Exception) -> str:
    """The module that raised it."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return frames[-1].f_globals.get("__name__", "")


def _is_from_formula(error: Exception) -> bool:
    evaluators = ("hybridagg_generated", functions.__name__, hardware.__name__)
    return isinstance(error, ArithmeticError | ValueError) and _origin(error) in evaluators


def _is_from_handler(error: BaseException) -> bool:
    frames = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
    handlers = map(signal.getsignal, signal.valid_signals())
    return any(getattr(each, "__code__", None) in frames for each in handlers)


def diagnose(driver: Driver, error: Exception, t: float) -> SimulationError:
    """What a signal handler has raised, such as a time limit's error, is raised again as it is."""
    raised = (isinstance(error, UserError) and error.__cause__) or error
    if not isinstance(error, faults.Fault) and _is_from_handler(raised):
        raise raised from None
    world, catalog = driver.world, driver.program.catalog
    kind = driver.program.kinds[catalog.kind_of[world.aggregates[world.culprit].origin]]
    rule = kind.form.rules[world.rule] if world.rule >= 0 else None
    member = rule.member if rule else 0
    is_stall = "Stall" in [x.__name__ for x in type(error).__mro__]  # its module imports SciPy
    is_fault = isinstance(error, faults.Fault) or _is_from_formula(error)
    culprit = None
    if is_stall or (is_fault and world.fault == faults.ARITHMETIC):
        inquiry = Inquiry(kind, world, t)
        culprit = inquiry.end_of_flow() if is_stall else inquiry.formula_without_value()
        member = culprit.member if culprit else member
    path = path_of(driver.program, world, world.culprit, member)
    event = f", event {rule.label!r}" if rule and rule.label else ""
    cls = SimulationError
    if isinstance(error, Zeno):
        cls, cause, t = ZenoError, error.cause, t + error.left
        event = ""
    elif isinstance(error, RecordingFull):
        cause = (
            "the recording has reached max_record. Raise that, or keep less: record='events', "
            "record=[paths], or record=False with measures."
        )
    elif isinstance(error, Overcrowded):
        cause = (
            f"the population has reached max_members, {driver.settings.max_members:,}. Raise that, "
            "end the run sooner, or limit its growth."
        )
    elif is_stall and world.aggregates[world.culprit].lane >= 0 and has_levels(kind.form):
        cause = (
            "the flow cannot be followed any further. Either it blows up, or a level under a root "
            "is empty, which is refused in a linked population or a linked group of over "
            f"{MOST_FUSED} elements. Write h / sqrt(Abs(h) + tiny) for sqrt(h)."
        )
    elif is_stall:
        why = culprit.account if culprit else "a formula blows up, or has no value beyond here"
        cause = f"the flow cannot be followed any further: {why}. Add an event that fires earlier."
    elif culprit:
        cause = f"{culprit.account}. Guard it with only_if or Piecewise."
    elif is_fault:
        cause = _CAUSES[world.fault].format(world.offence)
    else:
        cause = f"{type(raised).__name__}: {raised}"
        if _origin(error).startswith(("hybridagg.", "scipy.", "numpy.")) and raised is error:
            cause += ". This is a fault of hybridagg, and not of the model. Please report it."
    t = world.offence if world.fault == faults.NEGATIVE_HAZARD else t
    failure = cls(f"at t={t:.12g} in {path!r}{event}: {cause}")
    failure.time, failure.aggregate = t, path
    return failure
