"""The return map of an event: runs from just after one firing to another, and their slopes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import NotSolvable, ZenoError
from ..model.aggregate import Aggregate
from ..model.relays import Relay
from ..model.scheme import Scheme
from ..program.form.essentials import essentials
from ..simulation import Simulation
from .sensitivities import Derivatives

MOST_INSTANTS = 100_000
"""Between two firings of the event."""
LEADS = (0.0, 1e-13, 1e-10, 1e-7, 1e-4, 1e-2, 0.1)
"""How far along the flow a start is moved, in periods, until it is clear of the event."""


class Shot(NamedTuple):
    """From a start to the firing of the event that ends its laps."""

    start: dict[str, Any]
    period: float
    after: dict[str, Any]
    speeds: Vector
    """The rates of the states after it."""
    slopes: Matrix
    """The derivative of `after` by `start`."""
    same_timers: bool
    """Whether each timer has as long to go as it had at the start."""
    visits: list[tuple[float, dict[str, Any]]]
    """The time since the start and the state, at each firing."""


class ReturnMap:
    """A shot as a linear map, with each state in a unit of its own size."""

    def __init__(self, shot: Shot, paths: tuple[str, ...], rtol: float) -> None:
        start, end = (np.array([each[path] for path in paths]) for each in (shot.start, shot.after))
        is_own = shot.slopes == np.diag(shot.slopes.diagonal())
        is_carried = abs(shot.slopes.diagonal() - 1) < 1e-12
        # A state that nothing reads, and that only adds to itself, never comes back.
        self.kept = kept = ~(is_own.all(axis=0) & is_carried)
        is_constant = is_own.all(axis=1) & is_carried & (start == end)
        self.accumulates, moving = ~kept & ~is_constant, kept & ~is_constant
        size = np.maximum(abs(start), abs(end)) + abs(shot.speeds) * shot.period / 100
        self.size = (size + abs(shot.slopes[:, kept]) @ abs(start[kept]))[moving]
        # A state that stays at zero gets a unit only from what it acts on.
        slopes = shot.slopes[np.ix_(moving, moving)]
        reach = (abs(slopes[self.size > 0]) / self.size[self.size > 0, None]).max(axis=0, initial=0)
        self.size = np.where(self.size > 0, self.size, 1 / np.where(reach > 0, reach, 1.0))
        self.slopes: Matrix = slopes * self.size / self.size[:, None]
        self.paths, self.end, self.rtol = np.array(paths)[moving].tolist(), end[moving], rtol
        self.miss = -self.distance(shot.start)

    def invariants(self, slack: float = 0.0) -> Matrix:
        """The slopes of what a lap conserves, such as a total mass."""
        left, gaps, _ = np.linalg.svd(np.eye(len(self.paths)) - self.slopes)
        return left.T[gaps < min(10 * self.rtol, 1e-6) + slack]

    def distance(self, state: dict[str, Any]) -> Vector:
        """From the end of the shot."""
        return (np.array([state[path] for path in self.paths]) - self.end) / self.size

    def fixed_point(self, slack: float) -> dict[str, float]:
        """The one at which all that is conserved keeps its value."""
        invariants = self.invariants(slack)
        matrix = np.vstack([np.eye(len(self.paths)) - self.slopes, invariants])
        step = np.linalg.lstsq(matrix, np.append(self.miss, np.zeros(len(invariants))))[0]
        values = self.end + (step - self.miss) * self.size
        values[abs(values) < 100 * self.rtol * self.size] = 0  # or it would never stop shrinking
        return dict(zip(self.paths, values.tolist(), strict=True))

    def multipliers(self) -> NDArray[Any]:
        free = abs(self.slopes).sum(axis=1) > 1e-12  # the others are reset by every lap
        values = np.real_if_close(np.linalg.eigvals(self.slopes[np.ix_(free, free)]))
        return values[np.argsort(-np.abs(values), kind="stable")]


class Shooter:
    """The return map. Every shot starts at the time of the event's first firing."""

    def __init__(
        self,
        model: Aggregate | Scheme,
        settings: Settings,
        event: str,
        within: float,
        ticks: bool,
        laps: int,
    ) -> None:
        self.laps = laps
        self.model, self.event, self.within, self.ticks = model, event, within, ticks
        simulation = Simulation.of(model, settings)
        self.last = self._next_firing(simulation, settings, within)
        if ticks or not self.last.period:  # the first firing does not tell how long a period is
            began = simulation.t
            self.last = self._next_firing(simulation, replace(settings, t0=began), within)
        self.settings, self.is_first = replace(settings, t0=simulation.t), True

    def shoot(self, state: dict[str, Any]) -> Shot:
        """Rounding, or Newton's step, may leave a start just before the event, and not after."""
        paths, last, early = self.settings.wrt, self.last, None
        for lead in LEADS:
            steps = (last.speeds * lead * last.period).tolist()
            start = state | {path: state[path] + d for path, d in zip(paths, steps, strict=True)}
            try:
                shot = self._from(start, self.settings.t0)
            except ZenoError as error:  # the event fired at once, and would not stop
                if error.time > self.settings.t0 or lead == LEADS[-1]:
                    raise
                continue
            if shot.visits[0][0] > (1e-9 if self.is_first else 0.05) * last.period / self.laps:
                break
            early = early or shot
        else:
            if early is None or not early.period:
                raise NotSolvable(f"{self.event!r} fires again at once.")
            shot = early
        self.last, self.is_first = shot, False
        return shot

    def follow(self, shot: Shot) -> dict[str, Any]:
        """The end of the same shot, made one period later."""
        return self._from(shot.start, self.settings.t0 + shot.period).after

    def _from(self, start: dict[str, Any], t0: float) -> Shot:
        period = self.last.period
        # A tick that keeps its own phase would come again at the very start.
        t0 += self.ticks * 1e-14 * max(abs(t0), period)
        settings = replace(self.settings, initial=start, t0=t0)
        within = self.within if self.is_first else min(self.within, 20 * period)
        simulation = Simulation.of(self.model, settings)
        shot = self._next_firing(simulation, settings, within)
        simulation.close()
        return shot

    def _next_firing(self, simulation: Simulation, settings: Settings, within: float) -> Shot:
        event, start, timers = self.event, state_of(simulation), _timers(simulation)
        visits = []
        for _ in range(self.laps):
            count = simulation.counts[event]
            for _ in range(MOST_INSTANTS):
                if not simulation.step(settings.t0 + within) or simulation.counts[event] > count:
                    break
            if simulation.counts[event] == count:
                raise NotSolvable(
                    f"{event!r} does not fire again by t={simulation.t:g}, so there is no orbit "
                    "through it here."
                )
            visits.append((simulation.t - settings.t0, state_of(simulation)))
        found, now = Derivatives(simulation.result(), len(settings.wrt)), np.array([simulation.t])
        states = [simulation.catalog.select(path, "state")[0][0] for path in settings.wrt]
        speeds = found.read(states, ["*speed"], now, "right")[:, 0]
        shifts = found.shifts(simulation.catalog.select(event, "event")[0][0], now)
        slopes = found.held(states, now, "right")[1][:, 0] + speeds * shifts
        period = simulation.t - settings.t0
        same = np.allclose(timers, _timers(simulation), rtol=0, atol=1e5 * settings.rtol * period)
        return Shot(start, period, visits[-1][1], speeds[:, 0], slopes, same, visits)


def numeric_paths(simulation: Simulation) -> tuple[str, ...]:
    return tuple(path for path, x in state_of(simulation).items() if not isinstance(x, str))


def has_delay(model: Aggregate | Scheme, simulation: Simulation) -> bool:
    """If so, its state does not hold all that decides its motion."""
    program = simulation.program
    relays = isinstance(model, Scheme) and any(isinstance(x, Relay) for x in model.models())
    return (
        relays
        or bool(program.catalog.routes.delays.any())
        or any(x.form.lags for x in program.kinds)
    )


def state_of(simulation: Simulation) -> dict[str, Any]:
    catalog, state = simulation.catalog, simulation.state
    return {path: state[path] for path in catalog.labels(catalog.everything("state"))[0]}


def _timers(simulation: Simulation) -> list[float]:
    """How long each has to go."""
    world, kinds = simulation._driver.world, simulation.program.kinds
    timers = [
        [rule.timer for rule in essentials(kind.form).rules if rule.timer is not None]
        for kind in kinds
    ]
    return [
        world.aggregates[number].dues[k] - simulation._elapsed
        for number, kind in enumerate(simulation.catalog.kind_of.tolist())
        for k in timers[kind]
    ]
