"""`periodic_orbit`: a fixed point of the return map, by shooting."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ..engine.options import Options
from ..engine.settings import Settings
from ..errors import ModelError, NotSolvable, SimulationError
from ..model.aggregate import Aggregate
from ..model.events import Every
from ..model.numbers import as_count, as_finite
from ..model.scheme import Scheme
from ..model.symbols import t
from ..program.form.essentials import essentials
from ..simulation import Simulation
from .shooting import MOST_INSTANTS, ReturnMap, Shooter, Shot, has_delay, numeric_paths, state_of

MOST_SHOTS, MOST_RETREATS = 300, 8


@dataclass(frozen=True)
class Orbit:
    """A periodic motion in which an event fires `laps` times per period."""

    period: float
    state: dict[str, Any]
    """By path, just after the event. What only accumulates, such as a count, is left out."""
    multipliers: NDArray[Any]
    """The eigenvalues of the return map, largest first, without those of states that every lap
    resets or that nothing changes. If all are inside the unit circle, the orbit attracts.
    They are NaN where the laps beside the orbit show that the map has no slope."""
    states: tuple[dict[str, Any], ...] = ()
    """After each firing of one period. The last is `state`."""


def periodic_orbit(
    model: Aggregate | Scheme,
    event: str,
    *,
    laps: int = 1,
    within: float = 1e6,
    **options: Unpack[Options],
) -> Orbit:
    """Find a periodic orbit, stable or not, near where the model is when `event` first fires.

    It takes `laps` firings to repeat, and no fewer. Each shot starts just after a firing, with all
    timers anew, and may last up to the time `within`.
    The other keywords are those of `simulate`; `initial` gives a better guess.

    >>> import hybridagg as ha
    >>> body = ha.Aggregate("body")
    >>> x = body.state("x", 0)
    >>> body.flow({x: -x**2})
    >>> body.every(1, jump={x: x + 0.5}, name="dose")
    >>> round(ha.periodic_orbit(body, "dose").state["x"], 7)
    1.0
    """
    settings = Settings.of(options, "periodic_orbit", ["laps", "within"])
    settings = replace(settings, record=True, progress=False)
    if settings.inputs is not None:
        raise ModelError("inputs come only once, so they cannot be part of an orbit. Use every().")
    if not as_finite(within, "within") > 0:
        raise ModelError(f"within must be positive, not {within!r}.")
    laps = as_count(laps, "laps", 1, MOST_INSTANTS)
    simulation = Simulation.of(model, settings)
    ticks = _check_clocks(model, simulation, event)
    safe, paths = state_of(simulation), numeric_paths(simulation)
    if not paths:
        raise NotSolvable(f"{model.name!r} has no state, so it has no return map.")
    shooter = Shooter(model, replace(settings, wrt=paths), event, within, ticks, laps)
    return _Search(shooter, safe).orbit()


class _Search:
    """Newton's method on the return map. Where that misleads, it starts again with more care."""

    def __init__(self, shooter: Shooter, safe: dict[str, Any]) -> None:
        self.shooter, self.event, self.first = shooter, shooter.event, shooter.last
        self.paths, self.rtol = shooter.settings.wrt, shooter.settings.rtol
        self.safe, self.fastest, self.retreats = safe, abs(self.first.speeds), 0
        """The last start that could be run, the greatest rates seen, and the shots that failed."""
        self.leaps = True
        """Whether Newton's steps are taken far from the orbit, ..."""
        self.is_patient = False
        """... and whether they wait until the map contracts."""
        self._start_again()

    def _start_again(self) -> None:
        self.shooter.last, self.state, self.residual = self.first, self.first.after, np.inf

    def orbit(self) -> Orbit:
        for shots in range(MOST_SHOTS):
            try:
                shot = self.shooter.shoot(self.state)
            except (SimulationError, NotSolvable) as error:
                self._retreat(error)
                continue
            if found := self._improve(shot, is_late=shots >= MOST_SHOTS / 3):
                return found
        raise _not_found(self.event, "")

    def _retreat(self, error: Exception) -> None:
        self.residual, self.retreats = np.inf, self.retreats + 1
        if self.retreats <= MOST_RETREATS:
            self.state = self.state | {p: (self.state[p] + self.safe[p]) / 2 for p in self.paths}
        elif self.is_patient:
            raise _not_found(self.event, f" The last shot ended so: {error}") from None
        else:
            self.retreats, self.is_patient = 0, True
            self._start_again()

    def _improve(self, shot: Shot, is_late: bool) -> Orbit | None:
        """The orbit, if the shot is one. Otherwise `state` becomes the next start."""
        self.safe, lap, rtol = shot.start, ReturnMap(shot, self.paths, self.rtol), self.rtol
        self._refuse_rest(shot, lap)
        last, self.residual = self.residual, np.max(abs(lap.miss), initial=0.0)
        same_modes = _same_modes(shot.start, shot.after)
        stalled = last / 2 < self.residual < 1e4 * rtol
        is_closed = same_modes and (self.residual < 10 * rtol or stalled)
        # Newton's steps are straight, so they leave the curved levels of an invariant.
        drift = abs(lap.invariants() @ lap.distance(self.first.after)).max(initial=0.0)
        is_astray = self.leaps and (drift > 1e3 * rtol if is_closed else is_late)
        if is_closed and not is_astray and (found := self._as_orbit(shot, lap)):
            return found
        if is_closed or is_astray:
            if not self.leaps:
                raise _not_found(self.event, " From here the motion repeats after fewer laps.")
            self.leaps = False
            self._start_again()
            return None
        # Far from the orbit Newton's step can mislead. If it did not help, the map is followed.
        waits = self.is_patient and (abs(lap.multipliers()) >= 1).any()
        self.state = shot.after
        if (
            same_modes
            and self.residual < last
            and not waits
            and (self.leaps or self.residual < 1e-5)
        ):
            self.state = shot.after | lap.fixed_point(0.0 if self.leaps else 100 * self.residual)
        return None

    def _refuse_rest(self, shot: Shot, lap: ReturnMap) -> None:
        self.fastest = np.maximum(self.fastest, abs(shot.speeds))
        speeds, fastest = abs(shot.speeds)[lap.kept], self.fastest[lap.kept]
        if not self.shooter.ticks and fastest.any() and (speeds <= 1e-7 * fastest).all():
            raise _not_found(self.event, " From here the search ends in a state of rest.")

    def _as_orbit(self, shot: Shot, lap: ReturnMap) -> Orbit | None:
        """Of a shot that is closed. None if it is so after fewer laps."""
        again = abs(lap.distance(self.shooter.follow(shot)))
        if not shot.same_timers or (again > 1e5 * self.rtol).any():
            raise NotSolvable(
                f"the state comes back when {self.event!r} fires, but a timer or a function of "
                "time does not, so the motion does not repeat. Use the event that sets the period."
            )
        visits = [each for _, each in shot.visits]
        for each in visits[:-1]:
            if _same_modes(each, shot.after) and (abs(lap.distance(each)) < 1e3 * self.rtol).all():
                return None
        gone = set(np.array(self.paths)[lap.accumulates])
        states = [{path: x for path, x in each.items() if path not in gone} for each in visits]
        multipliers = lap.multipliers()
        nudge = min(max(1e5 * self.rtol, 1e-4), 1e-2)
        # A gap that is as wide much nearer to the orbit is not one of curvature.
        if (far := self._gap(shot, lap, nudge)) > 1e-2 and self._gap(
            shot, lap, nudge / 30
        ) > far / 2:
            multipliers = np.full(max(len(multipliers), 1), np.nan)
        return Orbit(shot.period, states[-1], multipliers, tuple(states))

    def _gap(self, shot: Shot, lap: ReturnMap, nudge: float) -> float:
        """By what share the shots to either side end elsewhere than its slopes say."""
        # A state that moves nothing may be a flag, and unequal steps part events that coincide.
        way = lap.slopes.any(axis=0) * (1 + np.arange(len(lap.paths)) * 0.618 % 1)
        start, gaps = np.array([shot.start[path] for path in lap.paths]), [0.0]
        for step in (nudge * way, -nudge * way) if way.any() else ():
            moved = dict(zip(lap.paths, (start + step * lap.size).tolist(), strict=True))
            with contextlib.suppress(ModelError, SimulationError, NotSolvable):  # no such side
                other = self.shooter.shoot(shot.start | moved)
                if all(other.start[path] == value for path, value in moved.items()):
                    miss = abs(lap.distance(other.after) - lap.slopes @ step).max()
                    gaps.append(miss / nudge / max(abs(lap.slopes).max(), 1.0))
        return max(gaps)


def _same_modes(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return all(first[path] == x for path, x in second.items() if isinstance(x, str))


def _not_found(event: str, detail: str) -> NotSolvable:
    return NotSolvable(
        f"no orbit on which {event!r} fires once per period, or as often as laps= says, was found. "
        f"Give initial= nearer to one.{detail}"
    )


def _check_clocks(model: Aggregate | Scheme, simulation: Simulation, event: str) -> bool:
    """Whether the event is a tick. The state alone must say when the motion repeats."""
    if "[*]" in str(event):
        raise ModelError(f"{event!r} names many events. Choose one of them.")
    program, name = simulation.program, simulation.catalog.select(event, "event")[0][0].name
    holder = model.holder(event)[0] if isinstance(model, Scheme) else model
    assert isinstance(holder, Aggregate)
    ticks = isinstance(holder.events[name].trigger, Every)
    clocks = sum(
        len(kind.form.clocks) * len(rows)
        for kind, rows in zip(program.kinds, program.instances, strict=True)
    )
    forced = any(t in essentials(kind.form).reads for kind in program.kinds)
    if clocks > ticks or (forced and not ticks) or has_delay(model, simulation):
        raise NotSolvable(
            f"the model has ha.past, a delay on a channel, or a clock or forcing that {event!r} "
            "does not set, so its state alone does not say when the motion repeats. If it is "
            "forced, use an every(period) of the forcing as the event."
        )
    return ticks
