"""`lyapunov`: how fast neighbouring motions part."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

import numpy as np

from ..engine.options import Options
from ..engine.progress import Bar
from ..engine.recording import Vector
from ..engine.settings import Settings
from ..engine.tangents import Tangents
from ..errors import ModelError, NotSolvable
from ..model.aggregate import Aggregate
from ..model.numbers import as_count
from ..model.scheme import Scheme
from ..simulation import Simulation, check_until
from .shooting import has_delay, numeric_paths

COLLAPSE = 1e-13
"""A direction that shrinks to this between two renewals was removed by a jump."""
_MOVING = "states that move the model"


def lyapunov(
    model: Aggregate | Scheme, until: float, n: int = 1, **options: Unpack[Options]
) -> Vector:
    """The `n` largest Lyapunov exponents, through jumps, as means from `warmup` to `until`.

    States that only count, or never change, have none. A direction that a jump removes has -inf.
    The other keywords are those of `simulate`.

    >>> import hybridagg as ha
    >>> logistic = ha.Aggregate("logistic")
    >>> x = logistic.state("x", 0.3)
    >>> logistic.every(1, jump={x: 4 * x * (1 - x)})
    >>> ha.lyapunov(logistic, until=1000).round(2)
    array([0.69])
    """
    settings = replace(Settings.of(options, "lyapunov", ["n"]), record=False)
    horizon = check_until(until, settings.t0) - settings.t0
    if not horizon > settings.warmup:
        raise ModelError(f"until={until} leaves no time after the warm-up. Give a later one.")
    plain = Simulation.of(model, replace(settings, progress=False))
    if has_delay(model, plain) or settings.inputs is not None:
        raise NotSolvable(
            f"{model.name!r} has ha.past, a delay on a channel or inputs=, so its state alone does "
            "not decide its motion, and lyapunov cannot follow it."
        )
    paths = numeric_paths(plain)
    wrt = paths[:1] * as_count(n, "n", 1, len(paths), _MOVING)
    simulation = Simulation.of(model, replace(settings, wrt=wrt, progress=False))
    tangents = Tangents(simulation._driver)
    is_state = np.array([timer is None for _, _, timer in tangents.rows], bool)
    as_count(n, "n", 1, int(is_state.sum()), _MOVING)
    # Any fixed directions will do, but for those that a symmetry of the model singles out.
    start = np.random.default_rng(0).normal(size=(len(is_state), n)) * is_state[:, None]
    tangents.write(np.linalg.qr(start)[0])
    total, elapsed, interval = np.zeros(n), 0.0, 1e-9 * horizon
    with Bar(settings.progress, total=100, unit="%") as bar, np.errstate(divide="ignore"):
        while elapsed < horizon:
            is_counted = elapsed >= settings.warmup
            elapsed = min(elapsed + interval, horizon if is_counted else settings.warmup)
            simulation.advance(settings.t0 + elapsed)
            if simulation._driver.world.stopped:
                raise NotSolvable(f"the run stops at t={simulation.t:g}. Take out stop=True.")
            basis, triangle = np.linalg.qr(tangents.read(simulation._elapsed))
            lives = abs(triangle.diagonal()) > COLLAPSE
            growth = np.log(abs(triangle.diagonal()) * lives)
            tangents.write(basis * lives)
            total += growth if is_counted else 0.0
            # Directions are renewed before the weakest is lost in the errors of the strongest.
            most = abs(growth[lives]).max(initial=0.0)
            interval *= 2.0 if most < 2.0 else 0.5 if most > 6.0 else 1.0
            bar.show(int(100 * elapsed / horizon))
    return -np.sort(-total) / (horizon - settings.warmup)
