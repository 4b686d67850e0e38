"""Both ways to run a model, and the models that several files share.

Every distinct structure has to be compiled, while parameters and initial states are data. So a
test varies the numbers of a model here before it declares one of its own.
"""

import gc
import os
from functools import partial

import matplotlib
import pytest

import hybridagg as ha

matplotlib.use("Agg")
# By default, searching SymPy's caches for cycles takes a fifth of the time.
gc.set_threshold(50_000)
# The workers of pytest inherit it. Threads of their own would only compete for the same cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(params=[False, True], ids=["interpreted", "compiled"])
def compiled(request):
    return request.param


@pytest.fixture
def simulate(compiled):
    return partial(ha.simulate, compiled=compiled)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def ball():
    """Lands at t = 1 at speed 10, then at 2, 2.5, 2.75, ..."""
    ball = ha.Aggregate("ball")
    g, e = ball.parameter("g", 10, positive=True), ball.parameter("e", 0.5)
    h, v = ball.state("h", 5), ball.state("v", 0)
    impact = ball.output("impact")
    ball.define("energy", g * h + v**2 / 2)
    ball.flow({h: v, v: -g})
    ball.when(h <= 0, jump={v: -e * v}, emit={impact: -v}, name="bounce")
    return ball


@pytest.fixture
def sawtooth():
    """Rises from 0 to `top` and starts over."""
    saw = ha.Aggregate("sawtooth")
    rate, top = saw.parameter("rate", 1), saw.parameter("top", 1)
    x = saw.state("x", 0)
    saw.flow({x: rate})
    saw.when(x >= top, jump={x: 0}, name="reset")
    return saw


@pytest.fixture
def decay():
    """x = 2 exp(-kt), which counts its falls through 1."""
    decay = ha.Aggregate("decay")
    k = decay.parameter("k", 1)
    x, n = decay.state("x", 2), decay.state("n", 0)
    decay.flow({x: -k * x})
    decay.crossing(x - 1, direction=-1, jump={n: n + 1}, name="fall")
    return decay


@pytest.fixture
def heater():
    """Warms towards 30 until 22, then cools towards 10 until 18: ln 1.5 each way."""
    heater = ha.Aggregate("heater")
    T = heater.state("T", 18)
    heater.modes("on", "off")
    heater.flow({T: 10 - T})
    heater.flow({T: 30 - T}, mode="on")
    heater.when(T >= 22, mode="on", goto="off", name="too warm")
    heater.when(T <= 18, mode="off", goto="on", name="too cold")
    return heater


@pytest.fixture
def clock():
    """Emits `value` every `period`."""
    clock = ha.Aggregate("clock")
    period, value = clock.parameter("period", 1), clock.parameter("value", 1)
    clock.every(period, emit={clock.output("out"): value}, name="tick")
    return clock


@pytest.fixture
def relay():
    """Passes on each signal at once, times `gain`."""
    relay = ha.Aggregate("relay")
    gain = relay.parameter("gain", 1)
    signal = relay.input("in", many=True)
    relay.on(signal, emit={relay.output("out"): gain * signal}, name="forward")
    return relay


@pytest.fixture
def log():
    """Writes down what it receives: the signals 3, 1, 2 leave `digits` at 312."""
    log = ha.Aggregate("log")
    digits = log.state("digits", 0)
    signal = log.input("in", many=True)
    log.on(signal, jump={digits: 10 * digits + signal}, name="write")
    return log


@pytest.fixture
def alarm():
    """Rings as long after `arm` as that signal says, unless it gets `disarm` first."""
    alarm = ha.Aggregate("alarm")
    delay = alarm.state("delay", 1)
    arm, disarm, adjust = alarm.input("arm"), alarm.input("disarm"), alarm.input("adjust")
    alarm.modes("idle", "armed")
    alarm.on(arm, jump={delay: arm}, goto="armed", name="set")
    alarm.on(disarm, mode="armed", goto="idle", name="cancel")
    alarm.on(adjust, jump={delay: adjust}, name="change")
    alarm.after(delay, mode="armed", goto="idle", name="ring")
    return alarm


@pytest.fixture
def geiger():
    """A Poisson process whose rate an input can set."""
    geiger = ha.Aggregate("geiger")
    rate = geiger.state("rate", 1)
    tune = geiger.input("tune")
    geiger.on(tune, jump={rate: tune}, name="retune")
    geiger.at_rate(rate, emit={geiger.output("out"): 1}, name="click")
    return geiger


@pytest.fixture
def fuse():
    """Ends the run at t = 1, on a condition that stays true."""
    fuse = ha.Aggregate("fuse")
    x = fuse.state("x", 0)
    fuse.flow({x: 1})
    fuse.when(x >= 1, emit={fuse.output("out"): 7}, stop=True, name="blow")
    return fuse
