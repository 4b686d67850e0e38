"""A rod of N cells that a thermostat heats from one end, and a chain whose states start at 0."""

import numba
import numpy as np
import scipy.sparse
from scipy.integrate import solve_ivp
from sksundae.cvode import CVODE

import hybridagg as ha

from ..contenders import ours
from ..harness import Answer, Contender, Exact, Failed, Figure, Match, best_time, require

UNTIL, HEAT, HOT, COOL = 5.0, 2.0, 1.0, 0.9
LAST_SWITCH = {200: Exact(20, 4.880299311), 1000: Exact(21, 4.982757027)}


def rod(n):
    a = ha.Aggregate("rod")
    u, q = a.state("u", np.zeros(n)), a.state("q", HEAT)
    rates = {
        u[i]: n**2 * (u[max(i - 1, 0)] - 2 * u[i] + u[min(i + 1, n - 1)])
        - u[i] / 2
        - u[i] ** 4 / 10
        for i in range(n)
    }
    a.flow(rates | {u[0]: rates[u[0]] + q * n})
    a.when(u[n // 2] >= HOT, only_if=q > 0, jump={q: 0})
    a.when(u[n // 2] <= COOL, only_if=q <= 0, jump={q: HEAT})
    return a


@numba.njit(fastmath=True)
def store_rates(u, q, rates):
    n = len(u)
    for i in range(n):
        spread = u[max(i - 1, 0)] - 2 * u[i] + u[min(i + 1, n - 1)]
        rates[i] = n * n * spread - 0.5 * u[i] - 0.1 * u[i] ** 4
    rates[0] += q * n
    return rates


def diagonals(u):
    """Of the Jacobian, from the upper one down."""
    n = len(u)
    bands = np.full((3, n), float(n * n))
    bands[1] = -2 * n * n - 0.5 - 0.4 * u**3
    bands[1, [0, -1]] += n * n
    return bands


def switching(n, follow):
    """``follow(t, u, q, level)`` goes to the next switch, and returns its time and state."""

    def run(trace):
        t, u, events = 0.0, np.zeros(n), 0
        while found := follow(t, u, *((0.0, COOL) if events % 2 else (HEAT, HOT))):
            (t, u), events = found, events + 1
        return Answer(events, t)

    return run


def cvode(n):
    def prepare(tolerance):
        mode = [HEAT, HOT]

        def rates(t, u, out):
            store_rates(u, mode[0], out)

        def guard(t, u, out):
            out[0] = u[n // 2] - mode[1]

        options = {"linsolver": "band", "lband": 1, "uband": 1, "max_num_steps": 10**6}
        solver = CVODE(
            rates, rtol=tolerance, atol=tolerance, eventsfn=guard, num_events=1, **options
        )

        def follow(t, u, q, level):
            mode[:] = q, level
            solver.init_step(t, u)
            end = solver.step(UNTIL)
            if not end.success:
                raise Failed(end.message)
            return (end.t, end.y) if end.t < UNTIL else None

        return switching(n, follow)

    return Contender("CVODE (banded)", prepare, start=1e-8, cheap_trace=True)


def scipy_solver(n, method):
    def sparse(t, u):
        return scipy.sparse.dia_matrix((diagonals(u), [1, 0, -1]), (n, n)).tocsc()

    jacobian = {"lband": 1, "uband": 1} if method == "LSODA" else {"jac": sparse}

    def prepare(tolerance):
        def follow(t, u, q, level):
            def guard(t, u):
                return u[n // 2] - level

            def rates(t, u):
                return store_rates(u, q, np.empty(n))

            guard.terminal, options = True, {"rtol": tolerance, "atol": tolerance, **jacobian}
            part = solve_ivp(rates, (t, UNTIL), u, method, events=guard, **options)
            if not part.success:
                raise Failed(part.message)
            return (part.t[-1], part.y[:, -1]) if part.status else None

        return switching(n, follow)

    return Contender(f"solve_ivp ({method})", prepare, start=1e-7, cheap_trace=True)


def matches(size):
    n, label = int(size), f"rod-{size}"
    compiled, default = (ours(x, lambda: rod(n), UNTIL, 1e-5) for x in ("compiled", "default"))
    yield Match(label, LAST_SWITCH[n], compiled, cvode(n), target=2)
    for method in ("LSODA", "Radau"):
        yield Match(label, LAST_SWITCH[n], default, scipy_solver(n, method), target=0.5)


def chain():
    a = ha.Aggregate("chain")
    s, x, u = a.state("s", 0), a.state("x", np.zeros(8)), a.state("u", 0)
    a.flow({s: 1e4 * (1 - s)} | {x[i]: (x[i - 1] ** 2 if i else u) - x[i] for i in range(8)})
    a.at(400, jump={u: 1})

    def rates(t, x):
        return np.append(1, x[:-1] ** 2) - x

    right = solve_ivp(rates, (0, 20), np.zeros(8), "DOP853", rtol=1e-12, atol=1e-30).y[-1, -1]
    for compiled in ("auto", True):
        seconds = []
        for atol in (1e-30, None):
            options = {"atol": atol, "compiled": compiled, "progress": False}
            run, taken = best_time(lambda options=options: ha.simulate(a, 420, **options))
            require(abs(run.final["x[7]"] - right) < 1e-7, f"the chain ends at {run.final}")
            seconds.append(taken)
        label = f"chain, compiled={compiled}: the time with atol=1e-30 over that without"
        yield Figure(label, seconds[0] / seconds[1], target=0.33, at_least=True)
