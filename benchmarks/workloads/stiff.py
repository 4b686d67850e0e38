"""Van der Pol's oscillator at μ = 1000: slow drifts that only an implicit method can stride."""

import CyRK
import numba
import numpy as np
from scipy.integrate import solve_ivp

import hybridagg as ha

from ..contenders import ours
from ..harness import Answer, Contender, Exact, Failed, Match

MU, UNTIL = 1000.0, 20_000.0
START = np.array([2.0, 0.0])
ANSWER = Exact(events=24, last=19372.69768761, within=1e-4)


def model():
    oscillator = ha.Aggregate("oscillator")
    x, v = oscillator.state("x", START[0]), oscillator.state("v", START[1])
    oscillator.flow({x: v, v: oscillator.parameter("mu", MU) * (1 - x**2) * v - x})
    oscillator.crossing(x, name="zero")
    return oscillator


def position(t, y):
    return y[0]


def crossings(solution):
    if not solution.success:
        raise Failed(solution.message)
    times = solution.t_events[0]
    return Answer(len(times), times[-1] if len(times) else np.nan)


def for_cyrk(tolerance):
    """Events need ``pysolve_ivp``, which calls back through Python."""

    @numba.njit
    def flow(rates, t, y):
        rates[0], rates[1] = y[1], MU * (1 - y[0] ** 2) * y[1] - y[0]

    options = {"method": "Radau", "rtol": tolerance, "atol": tolerance, "pass_dy_as_arg": True}
    return lambda trace: crossings(
        CyRK.pysolve_ivp(flow, (0.0, UNTIL), START, events=(position,), **options)
    )


def for_cyrk_numba(tolerance):
    """``nbsolve2_ivp`` stays in machine code but has no events, so its steps are interpolated."""

    @CyRK.cyjit
    def flow(rates, t, y, args):
        rates[0], rates[1] = y[1], MU * (1 - y[0] ** 2) * y[1] - y[0]

    def run(trace):
        options = {"method": "Radau", "rtol": tolerance, "atol": tolerance}
        solution = CyRK.nbsolve2_ivp(flow.address, (0.0, UNTIL), START, **options)
        t, x = solution.t.copy(), solution.y[0].copy()
        solution.free()
        i = np.flatnonzero(x[:-1] * x[1:] < 0)
        times = t[i] + (t[i + 1] - t[i]) * x[i] / (x[i] - x[i + 1])
        return Answer(len(times), times[-1] if len(times) else np.nan)

    return run


def for_scipy(tolerance):
    def flow(t, y):
        x, v = y.tolist()
        return v, MU * (1 - x * x) * v - x

    def jacobian(t, y):
        x, v = y.tolist()
        return (0.0, 1.0), (-2 * MU * x * v - 1, MU * (1 - x * x))

    options = {"method": "Radau", "rtol": tolerance, "atol": tolerance, "jac": jacobian}
    return lambda trace: crossings(solve_ivp(flow, (0, UNTIL), START, events=position, **options))


def matches():
    compiled = ours("compiled", model, UNTIL, start=1e-8)
    cyrk = Contender("CyRK (Radau)", for_cyrk, start=1e-8)
    eventless = Contender("CyRK (Radau, Numba, no events)", for_cyrk_numba, start=1e-8)
    scipy = Contender("solve_ivp (Radau)", for_scipy, start=1e-8, cheap_trace=True)
    return [
        Match("stiff", ANSWER, compiled, cyrk, target=2),
        Match("stiff", ANSWER, compiled, eventless),
        Match("stiff", ANSWER, ours("default", model, UNTIL, start=1e-8), scipy, target=1),
    ]
