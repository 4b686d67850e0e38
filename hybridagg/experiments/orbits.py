"""`periodic_orbit`: a fixed point of the return map, by shooting."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ..engine.settings import Options, Settings
from ..errors import NotSolvable
from ..model.aggregate import Aggregate
from ..model.events import Every
from ..model.scheme import Scheme
from ..program.cells import TIME
from ..program.graph import walk
from ..simulation import Simulation
from .sensitivities import Sensitivity

MOST_INSTANTS = 100_000
"""Between two firings of the event."""


@dataclass(frozen=True)
class Orbit:
    """A periodic motion in which an event fires once per period."""

    period: float
    state: dict[str, Any]
    """By path, just after the event. What only accumulates, such as a count, is left out."""
    multipliers: NDArray[Any]
    """The eigenvalues of the return map, largest first. Inside the unit circle it attracts."""


def periodic_orbit(
    model: Aggregate | Scheme, event: str, *, within: float = 1e6, **options: Unpack[Options]
) -> Orbit:
    """Find a periodic orbit, stable or not, near where the model is when `event` first fires.

    Each shot starts just after a firing, with all timers anew, and may last up to the time
    `within`. The other keywords are those of `simulate`; `initial` gives a better guess.

    >>> import hybridagg as ha
    >>> body = ha.Aggregate("body")
    >>> x = body.state("x", 0)
    >>> body.flow({x: -x**2})
    >>> body.every(1, jump={x: x + 0.5}, name="dose")
    >>> round(ha.periodic_orbit(body, "dose").state["x"], 7)
    1.0
    """
    settings = replace(Settings.of(options), record=True, progress=False)
    simulation = Simulation.of(model, settings)
    _check_clocks(model, simulation, event)
    _run_to_firing(simulation, event, settings.t0 + within, settings.t0)
    state = _state_of(simulation)
    paths = tuple(path for path, value in state.items() if not isinstance(value, str))
    settings = replace(settings, wrt=paths, t0=simulation.t)
    period, residual = 0.0, np.inf
    for _ in range(60):
        period, after, slopes = _shoot(
            model, replace(settings, initial=state), event, within, period
        )
        # A state that nothing reads, and that only adds to itself, never comes back.
        kept: Any = ~np.isclose(slopes, np.eye(len(paths)), rtol=0, atol=1e-12).all(axis=0)
        start, end = (np.array([each[path] for path in paths]) for each in (state, after))
        miss, slopes = (end - start)[kept], slopes[np.ix_(kept, kept)]
        size = np.maximum(abs(start), abs(end))[kept] + abs(slopes) @ abs(start[kept]) + 1e-300
        last, residual = residual, np.max(abs(miss) / size, initial=0.0)
        same_modes = all(after[path] == value for path, value in state.items() if path not in paths)
        if same_modes and (
            residual < 10 * settings.rtol or last / 2 < residual < 1e4 * settings.rtol
        ):
            values = np.linalg.eigvals(slopes)
            orbit = {
                path: value
                for path, value in after.items()
                if path not in paths or kept[paths.index(path)]
            }
            return Orbit(period, orbit, values[np.argsort(-abs(values), kind="stable")])
        # Far from the orbit Newton's step can mislead. If it did not help, the map is followed.
        if same_modes and residual < last:
            end[kept] = start[kept] + np.linalg.lstsq(np.eye(len(miss)) - slopes, miss)[0]
        state = after | dict(zip(paths, end.tolist(), strict=True))
    raise NotSolvable(
        f"no orbit on which {event!r} fires once per period was found. Give initial= nearer to one."
    )


def _state_of(simulation: Simulation) -> dict[str, Any]:
    catalog, state = simulation.catalog, simulation.state
    return {path: state[path] for path in catalog.labels(catalog.everything("state"))[0]}


def _run_to_firing(simulation: Simulation, event: str, until: float, not_before: float) -> None:
    count = simulation.counts[event]
    for _ in range(MOST_INSTANTS):
        if not simulation.step(until):
            break
        before, count = count, simulation.counts[event]
        if count > before and simulation.t >= not_before:
            return
    raise NotSolvable(
        f"{event!r} does not fire again by t={simulation.t:g}, so there is no orbit through it "
        "here."
    )


def _shoot(
    model: Aggregate | Scheme, settings: Settings, event: str, within: float, period: float
) -> tuple[float, dict[str, Any], Any]:
    """The time to the next firing, the state after it, and that state's derivative."""
    simulation = Simulation.of(model, settings)
    # A start within rounding of the event's own boundary may fire it at once.
    _run_to_firing(
        simulation,
        event,
        settings.t0 + within,
        np.nextafter(settings.t0 * (1 + 1e-9) + 1e-6 * period, np.inf),
    )
    found, catalog = Sensitivity(simulation.result(), settings.wrt), simulation.catalog
    states = [catalog.select(path, "state")[0][0] for path in settings.wrt]
    speeds = found.read(states, "speed", [simulation.t], "right")
    slopes = (
        found.slopes(states, [simulation.t], "right")[:, 0]
        + speeds * found.event_times(event).to_numpy()[-1]
    )
    return simulation.t - settings.t0, _state_of(simulation), slopes


def _check_clocks(model: Aggregate | Scheme, simulation: Simulation, event: str) -> None:
    """A shot restarts every timer, so the state alone must say when the motion repeats."""
    program, name = simulation.program, simulation.catalog.select(event, "event")[0][0].name
    holder = model.holder(event)[0] if isinstance(model, Scheme) else model
    assert isinstance(holder, Aggregate)
    ticks = isinstance(holder.events[name].trigger, Every)
    clocks = sum(
        len(kind.form.clocks) * len(rows)
        for kind, rows in zip(program.kinds, program.instances, strict=True)
    )
    forced = any(TIME in walk(flow.formulas) for kind in program.kinds for flow in kind.flows)
    if clocks > ticks or (forced and not ticks) or len(program.catalog.routes.delays.nonzero()[0]):
        raise NotSolvable(
            f"the model has a delay on a channel, or a clock or forcing that {event!r} does not "
            "set, "
            "so its state alone does not say when the motion repeats. If it is forced, use an "
            "every(period) of the forcing as the event."
        )
