"""Mackey and Glass's delay equation, with both contenders at a tolerance of 1e-9.

It is chaotic, so the answer is the state early in a long run. An "event" is a unit of time.
"""

import warnings

import hybridagg as ha

from ..harness import Answer, Contender, Exact, Match

DELAY, BEFORE = 17.0, 1.2
CHECKED, UNTIL = 300.0, 100_000.0

ANSWER = Exact(events=int(UNTIL), last=1.15251510, within=1e-5, tolerances=(1e-9,))


def rate(x, earlier):
    return 0.2 * earlier / (1 + earlier**10) - 0.1 * x


def ours(tolerance):
    blood = ha.Aggregate("blood")
    x = blood.state("x", BEFORE)
    blood.flow({x: rate(x, ha.past(x, DELAY))})

    def run(trace):
        simulation = ha.Simulation(
            blood, rtol=tolerance, compiled=True, record=False, progress=False
        )
        simulation.advance(CHECKED)
        early = simulation.state["x"]
        simulation.advance(UNTIL)
        return Answer(int(UNTIL), early)

    return run


def for_jitcdde(tolerance):
    from jitcdde import jitcdde, t, y

    equation = jitcdde([rate(y(0), y(0, t - DELAY))], max_delay=DELAY, verbose=False)
    equation.compile_C(simplify=False)

    def run(trace):
        equation.purge_past()
        equation.constant_past([BEFORE])
        equation.set_integration_parameters(rtol=tolerance, atol=tolerance)
        equation.adjust_diff(1e-7)
        with warnings.catch_warnings(action="ignore"):
            early = equation.integrate(CHECKED)[0]
            for stop in range(1000, int(UNTIL) + 1, 1000):  # it forgets only between calls
                equation.integrate(stop)
        return Answer(int(UNTIL), early)

    return run


def matches():
    contenders = Contender("compiled", ours), Contender("jitcdde", for_jitcdde)
    return [Match("mackey-glass", ANSWER, *contenders, target=2)]
