"""Many short runs of van der Pol's oscillator, a loop of calls, two threads, and a rare event."""

from functools import partial

import numpy as np

import hybridagg as ha

from ..harness import Answer, Contender, Exact, Figure, Match, best_time, require

UNTIL, SIDE = 10.0, 100
MU, W = np.linspace(0.5, 2, SIDE), np.linspace(0.8, 1.2, SIDE)
OPTIONS = {"compiled": True, "seed": 1, "progress": False}
DRAWS = {"mu": ha.uniform(0.5, 2), "w": ha.uniform(0.8, 1.2)}

# The mean of x at the end stands for the last event's time.
GRID = Exact(events=SIDE**2, last=-0.472716348653, within=1e-8)


def model():
    circuit = ha.Aggregate("van der Pol")
    mu, w = circuit.parameter("mu", 1), circuit.parameter("w", 1)
    x, v = circuit.state("x", 2), circuit.state("v", 0)
    circuit.flow({x: v, v: mu * (1 - x**2) * v - w**2 * x})
    return circuit


def ours(name, study):
    def prepare(tolerance):
        circuit = model()

        def run(trace):
            x = study(circuit, until=UNTIL, rtol=tolerance, **OPTIONS).frame["x"]
            return Answer(len(x), x.mean())

        return run

    return Contender(name, prepare, start=1e-7)


def heyoka(points):
    """One integrator, whose state and parameters are set through views that are made once."""
    import heyoka as hy

    def prepare(tolerance):
        x, v = hy.make_vars("x", "v")
        rates = [(x, v), (v, hy.par[0] * (1 - x**2) * v - hy.par[1] ** 2 * x)]
        integrator = hy.taylor_adaptive(rates, [2.0, 0.0], tol=tolerance, fast_math=True)
        state, pars = memoryview(integrator.state), memoryview(integrator.pars)

        def run(trace):
            ends = []
            for pars[0], pars[1] in points:
                integrator.time, state[0], state[1] = 0.0, 2.0, 0.0
                integrator.propagate_until(UNTIL)
                ends.append(state[0])
            return Answer(len(ends), np.mean(ends))

        return run

    return Contender("heyoka", prepare, start=1e-7)


def matches():
    sweep = ours("sweep", partial(ha.sweep, values={"mu": MU, "w": W}))
    grid = heyoka([(mu, w) for mu in MU.tolist() for w in W.tolist()])
    study = partial(ha.replicate, n=SIDE**2, parameters=DRAWS)
    # The peer is handed the draws, and its tightest run gives the answer for them.
    drawn = heyoka(study(model(), until=0, **OPTIONS).frame[["mu", "w"]].to_numpy().tolist())
    answer = Exact(SIDE**2, drawn.prepare(1e-15)(False).last, GRID.within)
    return [
        Match("grid", GRID, sweep, grid, target=1.3),
        Match("grid, drawn", answer, ours("replicate", study), drawn, target=1.3),
    ]


def calls():
    circuit, values = model(), np.linspace(0.5, 2, 1000).tolist()

    def loop():
        for mu in values:
            run = ha.simulate(circuit, UNTIL, parameters={"mu": mu}, record=False, compiled=True)
        return run

    last, seconds = best_time(loop)
    fresh = ha.simulate(model(), UNTIL, parameters={"mu": 2}, compiled=True)
    require(last.final["x"] == fresh.final["x"], "a further call differs from a first one")
    yield Figure("a further simulate with other parameters, µs", 1e6 * seconds / 1000, target=30)


def threads():
    study = partial(ha.replicate, model(), 40_000, 10 * UNTIL, parameters=DRAWS, **OPTIONS)
    (one, alone), (two, shared) = (best_time(partial(study, n_jobs=n)) for n in (1, 2))
    require(one.frame.equals(two.frame), "two threads give other results than one")
    label = f"replicate, {alone:.2f} s on one core over {shared:.2f} s on two"
    yield Figure(label, alone / shared, target=1.8, at_least=True)


def rare():
    walk = ha.Aggregate("walk")
    n = walk.state("n", 1)
    walk.at_rate(0.3, jump={n: n + 1})
    walk.at_rate(0.7, jump={n: n - 1})
    walk.when(n >= 20, stop=True, name="win")
    walk.when(n <= 0, stop=True)
    found, seconds = best_time(partial(ha.rare_event, walk, "win", 1e6, importance=n, **OPTIONS))
    exact = (7 / 3 - 1) / ((7 / 3) ** 20 - 1)
    require(abs(found.p / exact - 1) < 0.15 and found.high <= 1.1 * found.p, f"it is {found}")
    yield Figure("a walk's chance of 5.8e-8 to 10%, s", seconds, target=3)
