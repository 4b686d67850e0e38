"""Five parameters of a two-compartment model, fitted to twelve subjects with three doses each."""

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import hybridagg as ha

from ..harness import Answer, Contender, Exact, Match

TRUTH = {"ka": 1.2, "CL": 4.0, "V": 20.0, "Q": 3.0, "V2": 40.0}
GUESS = {"ka": 0.8, "CL": 3.0, "V": 30.0, "Q": 2.0, "V2": 30.0}
TIMES = np.array([0.25, 0.5, 1, 2, 4, 7, 11, 14, 19, 27, 36, 48])
DOSES = [[(k * (8 + 0.3 * i), 100.0 + 20 * i) for k in range(3)] for i in range(12)]


def rates(gut, central, tissue, ka, CL, V, Q, V2):
    exchange = Q * (central / V - tissue / V2)
    return -ka * gut, ka * gut - CL * central / V - exchange, exchange


def closed_form(values):
    """Of the concentrations, subject by subject."""
    speeds, shapes = np.linalg.eig(np.array(rates(*np.eye(3), *values)))
    weights = shapes[1] * np.linalg.solve(shapes, [1, 0, 0]) / values[2]
    curves = []
    for doses in DOSES:
        when, amounts = np.array(doses).T
        since = np.maximum(TIMES[:, None] - when, 0)
        curves.append(np.exp(since[..., None] * speeds) @ weights @ amounts)
    return np.concatenate(curves)


SEEN = closed_form([*TRUTH.values()]) + np.random.default_rng(1).normal(0, 0.1, 144)


def ours(tolerance):
    body = ha.Aggregate("body")
    parameters = [body.parameter(name, value) for name, value in GUESS.items()]
    states, dose = [body.state(x, 0) for x in ("gut", "central", "tissue")], body.input("dose")
    body.flow(dict(zip(states, rates(*states, *parameters), strict=True)))
    body.on(dose, jump={states[0]: states[0] + dose})
    body.define("C", states[1] / parameters[2])
    data = pd.DataFrame({"id": np.arange(12).repeat(12), "t": np.tile(TIMES, 12), "C": SEEN})
    rows = [(i, t, "dose", amount) for i, doses in enumerate(DOSES) for t, amount in doses]
    inputs = pd.DataFrame(rows, columns=["id", "t", "contact", "value"])

    def run(trace):
        fit = ha.fit(body, data, GUESS, by="id", inputs=inputs, rtol=tolerance, compiled=True)
        return Answer(1, fit.values["V2"])

    return run


def peer(tolerance):
    def flow(t, y, *values):
        return rates(*y.tolist(), *values)

    def residuals(values):
        curves, options = [], {"args": values.tolist(), "rtol": tolerance, "atol": tolerance}
        for doses in DOSES:
            y, ends = np.zeros(3), [*(t for t, _ in doses[1:]), TIMES[-1] + 1e-9]
            for (start, amount), end in zip(doses, ends, strict=True):
                y[0] += amount
                times = [*TIMES[(start <= TIMES) & (end > TIMES)], end]
                found = solve_ivp(flow, (start, end), y, "LSODA", times, **options).y
                curves.append(found[1, :-1] / values[2])
                y = found[:, -1].copy()
        return np.concatenate(curves) - SEEN

    def run(trace):
        found = least_squares(residuals, [*GUESS.values()], x_scale="jac", diff_step=tolerance**0.5)
        return Answer(1, found.x[4])

    return run


def matches():
    """The fitted V2, which the data fix least, stands for the last event's time."""
    tests = {"xtol": 1e-14, "ftol": 1e-14, "jac": "3-point"}
    best = least_squares(lambda x: closed_form(x) - SEEN, [*TRUTH.values()], **tests).x[4]
    answer = Exact(events=1, last=best, within=1e-4 * best)
    scipy = Contender("least_squares around solve_ivp", peer, start=1e-6)
    return [Match("fit", answer, Contender("compiled", ours, start=1e-5), scipy, target=20)]
