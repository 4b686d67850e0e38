"""The contenders that several workloads share."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

import hybridagg as ha

from .harness import Answer, Contender, Failed

OPTIONS = {"compiled": {"compiled": True}, "default": {}, "taylor": {"method": "taylor"}}

simulate = partial(ha.simulate, compiled=True, record=False, seed=1, progress=False)


def ours(
    name: str,
    build: Callable,
    until: float,
    start: float | None = None,
    answer: Callable[[ha.Run], Answer] | None = None,
) -> Contender:
    """Simulate the model ``build()`` with ``OPTIONS[name]``.

    ``answer(run)`` replaces the count of events and the last one's time, and needs no record.
    """

    def prepare(tolerance):
        model = build()
        options = {"rtol": tolerance, "seed": 1, "progress": False, **OPTIONS[name]}

        def run(trace):
            record = "events" if trace and not answer else False
            try:
                result = ha.simulate(model, until, record=record, **options)
            except ha.SimulationError as error:
                raise Failed(str(error)) from error
            if answer:
                return answer(result)
            if trace:
                return Answer(result.n_events, float(result.events["t"].max()))
            return Answer(result.n_events)

        return run

    return Contender(name, prepare, start)


def heyoka(build: Callable, until: float, start: float | None = None, **limits) -> Contender:
    """Propagate one integrator, with terminal events whose callbacks make the jumps.

    ``build(**options)`` returns the integrator, a function that restarts the callbacks, and one
    that tells how many events they have counted since. Callbacks are fastest when they reach the
    state through a ``memoryview`` that is made once.

    A ``max_delta_t`` near the gap between events can be several times faster than none, since each
    step finds the roots of every event in all of its length, and uses only the first.
    """
    import heyoka as hy

    hy.set_nthreads(1)

    def prepare(tolerance):
        integrator, restart, count = build(tol=tolerance, fast_math=True)
        state, pars = integrator.state.copy(), integrator.pars.copy()

        def run(trace):
            integrator.time = 0.0
            integrator.state[:], integrator.pars[:] = state, pars
            integrator.reset_cooldowns()
            restart()
            seen, last = 0, math.nan

            def watch(stepped):
                nonlocal seen, last
                if count() > seen:
                    seen, last = count(), stepped.time
                return True

            outcome, *_ = integrator.propagate_until(
                until, callback=watch if trace else None, **limits
            )
            if outcome != hy.taylor_outcome.time_limit:
                raise Failed(f"stopped with {outcome}")
            return Answer(count(), last)

        return run

    return Contender("heyoka", prepare, start, cheap_trace=True)


def cimba(name: str, build: Callable, until: float, checked: Callable) -> Contender:
    """Run one trial of the Cimba model ``build()``, whose outputs are ``served`` and ``total``.

    ``checked(served, mean sojourn)`` gives the answer.
    """
    import cimba as cb

    def prepare(tolerance):
        model = build()
        experiment = cb.Experiment(model, window=cb.Window(duration=until), seed=1)

        def run(trace):
            outputs = experiment.run(workers=1, on_failure="raise")[model]
            served, total = outputs.served.values.item(), outputs.total.values.item()
            return checked(int(served), total / served)

        return run

    return Contender(name, prepare)


def restart_loop(
    build: Callable,
    until: float,
    method: str,
    start: float | None = None,
    first_step: float | None = None,
    max_step: float = math.inf,
) -> Contender:
    """Call ``solve_ivp`` anew after each event.

    ``build()`` returns the initial state, the rates, the guards, and ``jump(y)``, which changes
    ``y`` in place and returns the number of events. A guard fires when it rises through zero.
    """

    def prepare(tolerance):
        options = {"method": method, "max_step": max_step, "atol": tolerance}
        options["rtol"] = max(tolerance, 3e-14)  # SciPy warns below 100 ulps.

        def run(trace):
            y, rates, guards, jump = build()
            for guard in guards:
                guard.terminal, guard.direction = True, 1
            t, events = 0.0, 0
            while True:
                step = first_step and min(first_step, until - t)
                with np.errstate(all="ignore"):  # Rejected trial steps may overflow.
                    part = solve_ivp(
                        rates, (t, until), y, events=guards, first_step=step, **options
                    )
                if not part.success:
                    raise Failed(part.message)
                if part.status == 0:
                    return Answer(events, t)
                t, y = part.t[-1], part.y[:, -1].copy()
                events += jump(y)

        return run

    return Contender(f"solve_ivp ({method})", prepare, start, cheap_trace=True)
