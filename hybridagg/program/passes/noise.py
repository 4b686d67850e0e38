"""Itô diffusion, as a jump on a grid of times.

The drift is stepped by Heun's method and the noise by Euler and Maruyama's.
"""

from __future__ import annotations

import sympy

from ...model.symbols import t
from ..form.actions import (
    SetDelay,
    SetDue,
)
from ..form.draws import Stream
from ..form.form import FIRST, Diffusion, Form, Rule
from ..form.leaves import (
    DT,
    DT_LOW,
    Gauss,
)
from ..form.operations import Clip, Whole, is_root
from .bridges import add_bridges


def lower_noise(form: Form) -> None:
    if not form.noise:
        return
    # A step may end just below zero where the process itself cannot, as in sqrt(x) dW.
    for x, (active, drift, sigmas) in form.noise.items():
        form.noise[x] = Diffusion(
            active, _clipped(drift), {w: _clipped(each) for w, each in sigmas.items()}
        )
    timer = form.timer()
    rearm = SetDelay(timer, DT, DT_LOW)
    opening = form.timer()  # the default dt is chosen from the initial state, so after the start
    form.start.append(SetDue(opening, sympy.S.Zero))
    form.rules.append(Rule("noise", timer=opening, actions=[SetDue(opening), rearm]))
    tick = Rule("noise", timer=timer, actions=[rearm], priority=FIRST)
    kicks = {}
    for member, name in sorted({source for each in form.noise.values() for source in each.sigmas}):
        stream = Stream(form, member, f"noise.{name}")
        kicks[member, name] = Whole(sympy.sqrt(DT) * Gauss(stream.word(0)))
        tick.actions += stream.turn()

    earlier = {t: t - DT}
    shaken = {
        x: x + sympy.Add(*(sigma * kicks[source] for source, sigma in each.sigmas.items()))
        for x, each in form.noise.items()
    }
    drifts = {x: each.drift.xreplace(earlier) for x, each in form.noise.items()}
    guess = {x: Whole(shaken[x] + drifts[x] * DT) for x in form.noise}
    ends = {
        x: Whole(shaken[x] + (drifts[x] + each.drift.xreplace(guess)) * DT / 2)
        for x, each in form.noise.items()
    }
    tick.jump = ends
    add_bridges(form, tick)
    form.rules.append(tick)


def _clipped(formula: sympy.Expr) -> sympy.Expr:
    return formula.replace(is_root, lambda root: Clip(root.base) ** root.exp)
