"""`periodic_orbit`: a fixed point of the return map, by shooting."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from ..engine.options import Options
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import ModelError, NotSolvable, SimulationError, ZenoError
from ..model.aggregate import Aggregate
from ..model.events import Every
from ..model.numbers import as_count, as_finite
from ..model.relays import Relay
from ..model.scheme import Scheme
from ..model.symbols import t
from ..program.form.essentials import essentials
from ..simulation import Simulation
from .sensitivities import Derivatives

MOST_INSTANTS = 100_000
"""Between two firings of the event."""
MOST_SHOTS, MOST_RETREATS = 300, 8
LEADS = (0.0, 1e-13, 1e-10, 1e-7, 1e-4, 1e-2, 0.1)
"""How far along the flow a start is moved, in periods, until it is clear of the event."""


@dataclass(frozen=True)
class Orbit:
    """A periodic motion in which an event fires `laps` times per period."""

    period: float
    state: dict[str, Any]
    """By path, just after the event. What only accumulates, such as a count, is left out."""
    multipliers: NDArray[Any]
    """The eigenvalues of the return map, largest first, without those of states that every lap
    resets or that nothing changes. If all are inside the unit circle, the orbit attracts."""
    states: tuple[dict[str, Any], ...] = ()
    """After each firing of one period. The last is `state`."""


class Shot(NamedTuple):
    """From a start to the firing of the event that ends its laps."""

    start: dict[str, Any]
    period: float
    after: dict[str, Any]
    speeds: Any
    """The rates of the states after it."""
    slopes: Any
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

    def is_at_end(self, state: dict[str, Any], end: dict[str, Any]) -> bool:
        same_modes = all(state[path] == x for path, x in end.items() if isinstance(x, str))
        return same_modes and bool((abs(self.distance(state)) < 1e3 * self.rtol).all())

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
    safe, paths = _state_of(simulation), numeric_paths(simulation)
    if not paths:
        raise NotSolvable(f"{model.name!r} has no state, so it has no return map.")
    shooter = Shooter(model, replace(settings, wrt=paths), event, within, ticks, laps)
    first, is_patient, leaps = shooter.last, False, True
    state, residual, retreats = first.after, np.inf, 0
    fastest = abs(first.speeds)
    for shots in range(MOST_SHOTS):
        try:
            shot = shooter.shoot(state)
        except (SimulationError, NotSolvable) as error:
            residual, retreats = np.inf, retreats + 1
            if retreats <= MOST_RETREATS:
                state = state | {p: (state[p] + safe[p]) / 2 for p in paths}
            elif is_patient:
                raise _not_found(event, f" The last shot ended so: {error}") from None
            else:  # Newton's steps keep failing, so start again, and wait until the map contracts
                shooter.last, state, retreats, is_patient = first, first.after, 0, True
            continue
        safe, lap = shot.start, ReturnMap(shot, paths, settings.rtol)
        speeds, fastest = abs(shot.speeds), np.maximum(fastest, abs(shot.speeds))
        if not ticks and fastest[lap.kept].any() and (speeds <= 1e-7 * fastest)[lap.kept].all():
            raise _not_found(event, " From here the search ends in a state of rest.")
        last, residual = residual, np.max(abs(lap.miss), initial=0.0)
        same_modes = all(shot.after[path] == safe[path] for path in safe.keys() - set(paths))
        stalled = last / 2 < residual < 1e4 * settings.rtol
        is_closed = same_modes and (residual < 10 * settings.rtol or stalled)
        # Newton's steps are straight, so they leave the curved levels of an invariant.
        drift = abs(lap.invariants() @ lap.distance(first.after)).max(initial=0.0)
        if leaps and (drift > 1e3 * settings.rtol if is_closed else shots >= MOST_SHOTS / 3):
            shooter.last, state, residual, leaps = first, first.after, np.inf, False
            continue
        if is_closed:
            again = abs(lap.distance(shooter.follow(shot)))
            if not shot.same_timers or (again > 1e5 * settings.rtol).any():
                raise NotSolvable(
                    f"the state comes back when {event!r} fires, but a timer or a function of time "
                    "does not, so the motion does not repeat. Use the event that sets the period."
                )
            visits = [each for _, each in shot.visits]
            if any(lap.is_at_end(each, shot.after) for each in visits[:-1]):
                if not leaps:
                    raise _not_found(event, " From here the motion repeats after fewer laps.")
                shooter.last, state, residual, leaps = first, first.after, np.inf, False
                continue
            gone = set(np.array(paths)[lap.accumulates])
            states = [{path: x for path, x in each.items() if path not in gone} for each in visits]
            return Orbit(shot.period, states[-1], lap.multipliers(), tuple(states))
        # Far from the orbit Newton's step can mislead. If it did not help, the map is followed.
        waits = is_patient and (abs(lap.multipliers()) >= 1).any()
        helps = same_modes and residual < last and not waits and (leaps or residual < 1e-5)
        state = shot.after | (lap.fixed_point(0.0 if leaps else 100 * residual) if helps else {})
    raise _not_found(event, "")


def _not_found(event: str, detail: str) -> NotSolvable:
    return NotSolvable(
        f"no orbit on which {event!r} fires once per period, or as often as laps= says, was found. "
        f"Give initial= nearer to one.{detail}"
    )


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
        event, start, timers = self.event, _state_of(simulation), _timers(simulation)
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
            visits.append((simulation.t - settings.t0, _state_of(simulation)))
        found, now = Derivatives(simulation.result(), len(settings.wrt)), np.array([simulation.t])
        states = [simulation.catalog.select(path, "state")[0][0] for path in settings.wrt]
        speeds = found.read(states, ["*speed"], now, "right")[:, 0]
        shifts = found.shifts(simulation.catalog.select(event, "event")[0][0], now)
        slopes = found.held(states, now, "right")[1][:, 0] + speeds * shifts
        period = simulation.t - settings.t0
        same = np.allclose(timers, _timers(simulation), rtol=0, atol=1e5 * settings.rtol * period)
        return Shot(start, period, visits[-1][1], speeds[:, 0], slopes, same, visits)


def numeric_paths(simulation: Simulation) -> tuple[str, ...]:
    return tuple(path for path, x in _state_of(simulation).items() if not isinstance(x, str))


def has_delay(model: Aggregate | Scheme, simulation: Simulation) -> bool:
    """If so, its state does not hold all that decides its motion."""
    program = simulation.program
    relays = isinstance(model, Scheme) and any(isinstance(x, Relay) for x in model.models())
    return (
        relays
        or bool(program.catalog.routes.delays.any())
        or any(x.form.lags for x in program.kinds)
    )


def _state_of(simulation: Simulation) -> dict[str, Any]:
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
