"""The tuple of a model, as text and as LaTeX."""

import contextlib
import io
import math

import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

import hybridagg as ha

BALL = """\
ball = ⟨T, X, Y, Z, Z^Y, H; V, U, W, G⟩
  T    t ∈ ℝ
  X    ∅
  Y    impact ∈ ℝ
  Z    h ∈ ℝ, at first 5
       v ∈ ℝ, at first 0
  Z^Y  bounce: h <= 0
  H    g = 10 (positive)
       e = 0.5
       energy = g*h + v**2/2
  V    ∅
  U    dh/dt = v
       dv/dt = -g
  W    bounce: v := -e*v
  G    bounce: impact = -v"""


def test_ball_reads_as_its_tuple(ball):
    assert str(ball.describe()) == repr(ball.describe()) == BALL


def test_each_mode_shows_the_flow_that_holds_in_it(heater):
    text = str(heater.describe())
    for line in ["in on: dT/dt = 30 - T", "in off: dT/dt = 10 - T", "too warm: mode := off"]:
        assert line in text


@pytest.mark.parametrize(
    "line",
    [
        "dx = (-x) dt + 2 dB[x]",
        "dy = 3 dB['w']",
        "u ∈ ℝ, continuous, at first 4",
        "q: a queue of (size), least key first",
        "notes: a Python object, at first list()",
        "t ∈ {0, 1, 2, 3, 4, 5, …, 999}, priority 2, late",
        "x := ξ1, y := ξ1",
        "ξ1 ~ uniform(0, 1)",
        "mode := choice([up, down], p=[0.25, 0.75])",
        "then the Python function print, the run stops",
        "on job, only if (mode = down) & (x > 1)",
        "q := q.push({size: job[size]}, key cos(x))",
        "at random, with the hazard y**2",
        "5 after entry, in up",
        "at all times: shown = x + y",
        "peak: max over time of x",
    ],
)
def test_every_declaration_is_shown(line):
    a = ha.Aggregate("a")
    a.modes("up", "down")
    x, y, draw = a.state("x", 0), a.state("y", 0), ha.uniform()
    q, job = a.queue("q", ["size"]), a.input("job", ["size"])
    a.input("u", continuous=True, initial=4)
    a.output("shown", value=x + y)
    a.memory("notes", list)
    a.measure("peak", x, "max")
    a.flow({x: -x}, noise={x: 2, y: {"w": 3}})
    a.at(range(1000), jump={x: draw, y: draw}, priority=2, late=True)
    a.at_rate(y**2, goto=ha.choice(["up", "down"], [0.25, 0.75]), do=print, stop=True)
    a.after(5, mode="up")
    pushed = q.push(job, key=ha.function(math.cos)(x))
    a.on(job, only_if=a.in_mode("down") & (x > 1), jump={q: pushed})
    assert line in str(a.describe())


def test_scheme_lists_elements_and_cells_of_r_and_each_model_once(clock, log):
    shop = ha.Scheme("shop")
    clocks = shop.add_many(clock, 2, period=[1, 2])
    shop.connect_many(clocks["out"], shop.add(log)["in"], delay=[0, 0.5])
    text = str(shop.describe())
    assert "A1 … A2 = clock[*]: 2 × clock, with period = 1 … 2" in text
    assert "R(3, 2) = (2, 1): log.in ← clock[1].out, delay 0.5" in text
    assert text.count("clock = ⟨") == 1


def test_large_network_stays_short(relay):
    net = ha.Scheme("net")
    cells, (i, j) = net.add_many(relay, 1000), np.divmod(np.arange(200_000), 200)
    net.connect_many(cells["out"], cells["in"], i, j, delay=1)
    for k in range(1000):
        net.add(relay, f"spare{k}", gain=k)
    text = str(net.describe())
    assert "relay[*].in ← relay[*].out: 200,000 channels, delay 1" in text
    assert "spare*: 1,000 × relay, with gain = 0 … 999" in text
    assert len(text.splitlines()) < 25


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("lambda", r"\text{lambda}"),
        ("x_1", r"\text{x}\_\text{1}"),
        ("50%", r"\text{50}\%"),
        (r"\end{a}", r"{\backslash}\text{end}\{\text{a}\}"),
        ("a^b#", r"\text{a}{\wedge}\text{b}\#"),
    ],
)
def test_names_are_not_markup(name, latex):
    a = ha.Aggregate(name)
    x = a.state(name, 1)
    a.flow({x: sympy.sin(x) ** 2})
    a.at(1, emit={a.output("out"): ha.new(x) ** 2 + ha.uniform() ** 2}, name=name)
    lines = a.describe()._repr_latex_().splitlines()
    assert (lines[0], lines[-1]) == (r"$$\begin{array}{ll}", r"\end{array}$$")
    assert sum(latex in line for line in lines) == 6
    for line in lines[1:-1]:
        cell = line.split(" & ", 1)[1].removesuffix(r" \\").replace(r"\mathrel", "")
        MathTextParser("path").parse(f"${cell}$")


@pytest.mark.parametrize("encoding", ["cp1252", "cp866", "ascii"])
def test_description_prints_where_its_signs_cannot_be_encoded(ball, encoding):
    scheme = ha.Scheme("θ")
    scheme.add_many(ball, 2)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        print(scheme.describe(), flush=True)
    printed = stream.buffer.getvalue().decode(encoding)
    assert "<T, X, Y" in printed
    assert printed.count("\\u") == printed.count("\\u03b8") > 0


def test_description_prints_into_a_file_of_a_windows_locale(ball, monkeypatch):
    monkeypatch.setattr("locale.getpreferredencoding", lambda: "cp1252")
    file = io.TextIOWrapper(io.BytesIO(), "cp1252")
    print(ball.describe(), file=file, flush=True)
    assert file.buffer.getvalue().startswith(b"ball = <T, X, Y")
