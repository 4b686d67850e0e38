"""`simulate`, and the same run in steps."""

from __future__ import annotations

import copy
import functools
import math
import sys
import weakref
from collections.abc import Callable, Mapping
from typing import NoReturn, Unpack

from .engine.core.clock import add
from .engine.diagnosis import diagnose
from .engine.driver import Driver
from .engine.forks import fork
from .engine.limits import program_for_values
from .engine.options import Options
from .engine.progress import Progress
from .engine.reuse import driver_for_run, release
from .engine.settings import Settings
from .engine.workload import Workload
from .errors import Interrupted, ModelError
from .model.aggregate import Aggregate
from .model.numbers import as_finite
from .model.scheme import Scheme
from .program.methods import Methods
from .program.program import Program, program_for
from .results.changes import Changes, changes_of
from .results.options import options_of
from .results.populations import Census
from .results.run import Run
from .results.values import Counts, Snapshot, States
from .structure.message import read_message, read_signal

_described = weakref.WeakKeyDictionary[Program, tuple[list[str], list[Changes]]]()
"""What all runs of a program say of its kinds."""


def simulate(model: Aggregate | Scheme, until: float, **options: Unpack[Options]) -> Run:
    """Run `model` up to and including the time `until`. The model is never changed.

    The keywords are those of `Options`: `t0`, `seed`, `replication`, `parameters`, `initial`,
    `inputs`, `method`, `rtol`, `atol`, `max_step`, `dt`, `noise_tol`, `warmup`, `record`,
    `max_firings`, `max_record`, `max_members`, `compiled` and `progress`.

    Raises
    ------
    ModelError
        For a mistake in the model or the options.
    SimulationError
        If the run cannot go on. Its `run` holds everything up to the fault.
    Interrupted
        On Ctrl-C, also with a `run`.

    >>> import hybridagg as ha
    >>> sample = ha.Aggregate("sample")
    >>> x = sample.state("x", 1)
    >>> sample.flow({x: -x})
    >>> sample.crossing(x - 0.5, name="half")
    >>> ha.simulate(sample, until=2).event_times("half").round(8)
    array([0.69314718])
    """
    return run_with(model, until, Settings.of(options))


def run_with(model: Aggregate | Scheme, until: float, settings: Settings) -> Run:
    until = check_until(until, settings.t0)
    simulation = Simulation.of(model, settings.lasting(until))
    if settings.dt or settings.max_step < math.inf:  # other limits can wait for the first batch
        simulation._workload.check(until - settings.t0)
    simulation._run(until, one_instant=False, is_last=True)
    return simulation.close()


def source(
    model: Aggregate | Scheme,
    method: Methods = "auto",
    compiled: bool = False,
) -> str:
    """The Python that is generated for each kind of aggregate in `model`, each after a legend."""
    kinds = program_for(model, method, compiled).kinds
    return "\n\n".join(text for kind in kinds for text in kind.sources())


def check_until(until: float, t: float) -> float:
    if as_finite(until, "until") < t:
        raise ModelError(
            f"until={until} is before t={t:g}, where the run stands (t0). Give a later time."
        )
    return float(until)


class Simulation:
    """A run in steps. It takes the keywords of `simulate`, and gives the same results.

    It can be copied, and pickled with cloudpickle, and resumes exactly.

    >>> import hybridagg as ha
    >>> tank = ha.Aggregate("tank")
    >>> level, refill = tank.state("level", 10), tank.input("refill")
    >>> tank.flow({level: -1})
    >>> tank.on(refill, jump={level: level + refill})
    >>> simulation = ha.Simulation(tank)
    >>> simulation.advance(4)
    >>> simulation.send("refill", 3)
    >>> simulation.state["level"]
    9.0
    """

    def __init__(self, model: Aggregate | Scheme, **options: Unpack[Options]) -> None:
        self._start(model, Settings.of(options, "Simulation"), Driver)

    @classmethod
    def of(cls, model: Aggregate | Scheme, settings: Settings) -> Simulation:
        """For the package's own runs, which `close` can hand their memory on to the next."""
        simulation = cls.__new__(cls)
        simulation._start(model, settings, driver_for_run)
        return simulation

    def close(self) -> Run:
        """The result, after which nothing more can be asked.

        :meta private:
        """
        run = self.result()
        release(vars(self).pop("_driver"))
        return run

    def _start(
        self,
        model: Aggregate | Scheme,
        settings: Settings,
        driver_for: Callable[[Program, Settings], Driver],
    ) -> None:
        self._settings = settings
        self.program = program_for_values(model, settings)
        self.catalog = self.program.catalog
        message = list(read_message(self.catalog.level, settings.inputs, settings.t0))
        self._driver = driver_for(self.program, settings)
        self._options = options_of(settings, self.catalog, message)
        self._t, self._elapsed = settings.t0, 0.0
        self._status = "finished"
        self._broken = False
        try:
            self._driver.begin(message)
        except (Exception, KeyboardInterrupt) as error:
            self._end_with(error)

    @functools.cached_property
    def _workload(self) -> Workload:
        return Workload(self._driver)

    def __repr__(self) -> str:
        return f"<Simulation of {self.catalog.level.name!r} at t={self._t:g}>"

    def __copy__(self) -> Simulation:
        return copy.deepcopy(self)

    @property
    def t(self) -> float:
        """The time that the run has reached."""
        return self._t

    @property
    def state(self) -> States:
        """The state at `t`, by path."""
        return States(self._snapshot()[0])

    @property
    def counts(self) -> Counts:
        """The firings so far of each event, by path."""
        if self.program.populations and (census := self._snapshot()[1]):
            return Counts(census.catalog, census.counts(self._driver.counts()))
        return Counts(self.catalog, self._driver.counts())

    @property
    def work(self) -> int:
        """The instants, steps and firings so far; a step of SciPy counts as a hundred."""
        return self._driver.work

    def _snapshot(self) -> tuple[Snapshot, Census | None]:
        driver = self._driver
        driver.observe(self._elapsed)
        shared, memories = driver.shared, driver.services.scripts.memories
        snapshot = Snapshot(
            self.catalog,
            driver.cells(),
            shared,
            memories | driver.classes(),
            driver.program.callables,
            self._t,
            self._elapsed,
        )
        census = Census(self.catalog, driver.census()) if self.program.populations else None
        return census.snapshot(snapshot) if census else snapshot, census

    def advance(self, until: float) -> None:
        """Run to `until`, or to an event with `stop=True`. A later call goes on from there."""
        self._workload.check(check_until(until, self._t) - self._t)
        self._run(float(until), one_instant=False)

    def step(self, until: float | None = None) -> bool:
        """Run the next instant at which an event fires. False if there is none by `until`."""
        firings = self._driver.world.firings
        self._run(None if until is None else check_until(until, self._t), one_instant=True)
        return self._driver.world.firings > firings

    def send(self, contact: str, value: float | Mapping[str, float] = 1.0) -> None:
        """Deliver a signal to one of the model's inputs, now."""
        self._driver.send(read_signal(self.catalog.level, contact, self._t, value))
        self._elapsed = max(self._elapsed, self._driver.sent[-1][0])  # they differ by rounding
        self.advance(self._t)

    def fork(self, seed: int | None = None) -> Simulation:
        """A copy with the same state and past, whose later draws follow from `seed`.

        Hazards have no memory, so their next firings are drawn anew. A delay that has been drawn
        and is under way is part of the state.
        """
        if self._broken:
            raise ModelError("this simulation has failed, and has no future. Start a new one.")
        child = copy.deepcopy(self)
        try:
            fork(child._driver, Settings.of({"seed": seed}).key, self._elapsed)
        except (Exception, KeyboardInterrupt) as error:
            child._end_with(error)
        return child

    def result(self) -> Run:
        """Everything up to `t`."""
        driver, settings = self._driver, self._settings
        if (known := _described.get(self.program)) is None:
            kinds = self.program.kinds
            known = _described[self.program] = (
                [x.method_name for x in kinds],
                [*map(changes_of, kinds)],
            )
        methods, changes = known
        snapshot, census = self._snapshot()
        return Run(
            snapshot,
            census.recording(driver.recording()) if census else driver.recording(),
            methods,
            changes=changes,
            t0=settings.t0,
            dt=settings.dt,
            status=self._status,
            seed=settings.seed,
            options=dict(self._options),
        )

    def _run(self, until: float | None, one_instant: bool, is_last: bool = False) -> None:
        if self._broken:
            raise ModelError("this simulation has failed, and cannot go on. Start a new one.")
        driver = self._driver
        elapsed = sys.float_info.max / 2 if until is None else driver.elapsed(until)
        elapsed = max(elapsed, self._elapsed)
        show = False if one_instant else self._settings.progress
        try:
            if not (arrived := is_last and show is not True and driver.dash(elapsed)):
                if is_last:
                    self._workload.check(elapsed)
                with Progress(driver, elapsed, show) as progress:
                    arrived = driver.advance(elapsed, progress, one_instant)
        except (Exception, KeyboardInterrupt) as error:
            self._end_with(error)
        self._status = "stopped" if driver.world.stopped else "finished"
        if driver.world.stopped or not arrived:
            self._stand_at(driver.world.now)
        elif until is not None:
            self._t, self._elapsed = until, elapsed

    def _stand_at(self, elapsed: float) -> None:
        world = self._driver.world
        a = world.aggregates[world.culprit]
        low = a.time_low if a.time == elapsed else 0.0
        self._t, self._elapsed = add(elapsed, low, world.t0, world.t0_low)[0], elapsed

    def _end_with(self, error: Exception | KeyboardInterrupt) -> NoReturn:
        """Raise what the user is to see, with the run so far."""
        driver = self._driver
        if isinstance(error, KeyboardInterrupt):
            self._status = "interrupted"
            self._broken = driver.midway
            self._stand_at(driver.reached())
            interrupted = Interrupted(
                f"at t={self._t:g}; `.run` of this exception holds the run so far"
            )
            interrupted.run = self.result()
            raise interrupted from None
        if not driver.midway:
            raise error
        self._status, self._broken = "failed", True
        self._stand_at(driver.world.aggregates[driver.world.culprit].time)
        failure = diagnose(driver, error, self._t)
        failure.run = self.result()
        own = type(error).__module__.startswith(__package__)
        raise failure from (error.__cause__ if own else error)
