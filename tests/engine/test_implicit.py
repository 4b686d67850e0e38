"""Our own implicit method, which a compiled run gives to a stiff flow of any size."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import hybridagg as ha
from hybridagg.engine import tiers
from hybridagg.engine.core.implicit.tableau import GAMMA
from hybridagg.program.algebra.sparsity import eliminate


def stiffened():
    """An aggregate with a fast state, which keeps explicit steps short."""
    a = ha.Aggregate("a")
    s = a.state("s", 2)
    a.flow({s: 1e6 * (1 - s)})
    return a


def linear(matrix, start):
    a = ha.Aggregate("a")
    x = a.state("x", start)
    a.flow({x[i]: sum(k * x[j] for j, k in enumerate(row) if k) for i, row in enumerate(matrix)})
    return a, x


def work_of(model, until, **options):
    simulation = ha.Simulation(model, **options)
    simulation.advance(until)
    return simulation.work


def test_order_is_nine_at_the_ends_of_steps_and_six_inside(simulate):
    a = stiffened()
    x, v = a.state("x", 1), a.state("v", 0)
    a.flow({x: v, v: -x})
    a.crossing(x, only_if=ha.t > 200, stop=True)
    runs = [simulate(a, until=210, rtol=0.01, max_step=step) for step in (1, 0.5)]
    lost = [1 - abs(run.final["v"]) for run in runs]
    assert math.log2(lost[0] / lost[1]) == approx(9, abs=0.2)
    times = np.linspace(5, 15, 300)
    inside = [abs(run.at(times)["x"] - np.cos(times)).max() for run in runs]
    assert math.log2(inside[0] / inside[1]) == approx(6, abs=0.2)


@pytest.mark.parametrize("first", [GAMMA / 0.125, 0.0])
def test_matrix_that_needs_pivoting(first):
    """At the longest step the first pivot is zero, or else tiny beside its row and column."""
    matrix = np.array([[first, -1e6, -2e6], [1e6, -3e6, 1.0], [2e6, 2.0, -1e6]])
    steady = np.array([1.0, 2.0, 3.0])
    b = ha.Aggregate("b")
    y = b.state("y", steady)
    wanted = sympy.Matrix(steady) * sympy.exp(-ha.t / 10)
    rates = sympy.Matrix(matrix) * (y - wanted) - wanted / 10
    b.flow({y[i]: rates[i] for i in range(3)})
    run = ha.simulate(b, until=5, max_step=0.125, compiled=True)
    times = np.linspace(0, 5, 23)
    assert run.methods["b"] == "Radau"
    assert run.at(times).to_numpy() == approx(np.outer(np.exp(-times / 10), steady), rel=1e-8)


def test_hub_is_eliminated_last_and_so_fills_nothing_in():
    spokes = [(0, k) for k in range(1, 50)] + [(k, 0) for k in range(1, 50)]
    order, rows = eliminate(50, spokes)
    assert 0 in order[-2:]
    assert sum(map(len, rows)) == 50 + len(spokes)


def test_large_network_with_fill_and_a_guard_on_all_of_it():
    n, rng = 150, np.random.default_rng(1)
    matrix = np.zeros((n, n))
    for shift in (1, 7):
        matrix[(np.arange(n) + shift) % n, np.arange(n)] = 10 ** rng.uniform(-1, 5, n)
    matrix -= np.diag(matrix.sum(axis=0) + 0.5)
    a, x = linear(matrix, start := rng.uniform(0, 2, n))
    a.when(sum(x) <= start.sum() / 4, stop=True)
    run = ha.simulate(a, until=10, compiled=True)
    assert run.t_end == approx(2 * math.log(4), rel=1e-9)
    assert list(run.final.values()) == approx(expm(run.t_end * matrix) @ start, rel=1e-7)
    again = ha.simulate(a, until=10, compiled=True)
    assert dict(again.final) == dict(run.final)


def test_every_sort_of_formula_is_on_the_tape_in_each_mode():
    def rates(x, y, z, t, k, library):
        return [
            1e5 * (library.cos(t) + 2 - x),
            k * x**2.5 / (1 + x**k) - library.tanh(y) * library.sqrt(x),
            library.exp(-y) * library.log(x) - 2 * z - x * y * z * k,
        ]

    a = ha.Aggregate("a")
    states, k = [a.state(name, 1) for name in "xyz"], a.parameter("k", 2)
    chosen = sympy.Piecewise((k, ha.t < 1), (sympy.floor(k + 1.5), True))
    a.flow(dict(zip(states, rates(*states, ha.t, chosen, sympy), strict=True)))
    y = [1, 1, 1]
    for span, value in ((0, 1), 2), ((1, 3), 3):
        flow = lambda t, y, value=value: rates(*y, t, value, math)  # noqa: E731
        y = solve_ivp(flow, span, y, "LSODA", rtol=1e-11, atol=1e-13).y[:, -1]
    runs = [ha.simulate(a, until=3, compiled=compiled) for compiled in (True, False)]
    for run in runs:
        assert list(run.final.values()) == approx(y, rel=1e-8)


def test_flow_moves_back_once_it_is_no_longer_stiff():
    a = ha.Aggregate("a")
    x, k = a.state("x", 1), a.state("k", 1e6)
    a.flow({x: k * (sympy.cos(ha.t) - x)})
    a.at(1, jump={k: 0.01})
    plain = work_of(a, 1000, compiled=True, initial={"k": 0.01})
    assert work_of(a, 1000, compiled=True) < plain + 3000  # implicit steps would count 100,000


def test_flow_is_found_stiff_however_often_it_jumps():
    a = stiffened()
    u, x = a.state("u", 1), a.state("x", 0)
    a.flow({x: u})
    a.every(1e-3, jump={u: -u})
    assert ha.simulate(a, until=0.01, compiled=True).methods["a"] == "Radau"


@pytest.mark.parametrize("shape", [lambda u: sympy.exp(-(u**2)), lambda u: 1 / (1 + u**4)])
def test_long_steps_do_not_pass_over_a_pulse(simulate, shape):
    a, u = stiffened(), sympy.Symbol("u")
    a.flow({a.state("x", 1): shape((ha.t - 7) / 0.01) / 0.01})
    area = float(sympy.Integral(shape(u), (u, -sympy.oo, sympy.oo)).evalf())
    assert simulate(a, until=20).final["x"] == approx(1 + area, rel=1e-7)


def test_pole_of_a_term_that_is_switched_off_is_passed(simulate):
    a = stiffened()
    on = a.state("on", 0)
    a.flow({a.state("x", 0): on / (ha.t - 1) ** 2})
    a.at(2, jump={on: 1})
    assert simulate(a, until=3).final["x"] == approx(0.5, rel=1e-8)


def test_machine_code_takes_over_a_stiff_run_to_the_same_bits(monkeypatch):
    monkeypatch.setattr(tiers, "LONG", 2000)
    a = ha.Aggregate("a")
    x, v = a.state("x", 2), a.state("v", 0)
    a.flow({x: v, v: 300 * (1 - x**2) * v - x + sympy.sin(x)})
    a.crossing(x)
    moved = ha.Simulation(a, rtol=1e-6)
    moved.advance(900)
    plain = ha.Simulation(a, rtol=1e-6, compiled=False)
    plain.advance(900)
    assert moved._driver.tier
    assert dict(moved.state) == dict(plain.state)


@pytest.mark.parametrize("fast", [300, 3000, 30_000])
def test_states_are_right_inside_the_steps_at_which_a_flow_turns_stiff(simulate, fast):
    matrix = np.diag([-1.0, -fast, -fast / 7, -0.1, -fast / 2]) + np.diag([1.0, 2, 3, fast], -1)
    chain = ha.Aggregate("chain")
    x = chain.state("x", [1, 0, 0, 0, 0])
    chain.flow({x[i]: sum(matrix[i, j] * x[j] for j in range(5)) for i in range(5)})
    times = np.geomspace(10 / fast, 3, 200)
    found = simulate(chain, until=3, rtol=1e-6).at(times).to_numpy()
    assert found == approx(np.array([expm(matrix * t)[:, 0] for t in times]), rel=3e-5, abs=0)


@pytest.mark.parametrize("extra", [0, 4])
def test_stiff_flow_leaves_a_pole_without_a_floor_from_its_jacobian(simulate, extra):
    a = stiffened()
    x, y, z = (a.state(name, 0) for name in "xyz")
    source = sympy.Piecewise((0.5 / sympy.sqrt(ha.t - 0.37), ha.t > 0.37), (0, True))
    a.flow({x: source, y: x, z: y} | {a.state(f"idle{k}", 1): -z for k in range(extra)})
    run = simulate(a, until=1.37)
    assert [run.final[name] for name in "xyz"] == approx([1, 2 / 3, 4 / 15], rel=1e-7)
