"""The flows and the noise of an aggregate's modes, as one formula for each state."""

from __future__ import annotations

import sympy

from ..form.form import Diffusion
from .member import Participant, modes_of
from .modes import SharedFlows, can_share

ZERO = sympy.S.Zero


def declare_flows(member: Participant, may_share: bool) -> None:
    aggregate, form, own, modes = (
        member.aggregate,
        member.form,
        member.own,
        modes_of(member.aggregate),
    )
    rates, noises = [*map(aggregate.rates, modes)], [*map(aggregate.noise, modes)]
    if may_share and can_share(aggregate):
        lowered = [{own[x]: member.formula(f) for x, f in each.items()} for each in rates]
        member.shared_flows = SharedFlows(form, lowered, member.mode)
        member.shared_flows.declare([own[state] for state in aggregate.states])
        return
    for x in aggregate.states:
        noisy = [k for k in modes if x in noises[k]]
        if moving := [k for k in modes if x in rates[k] or x in noises[k]]:
            smooth = {k: rates[k][x] for k in moving if x not in noises[k]}
            form.flow(own[x], _by_mode(member, smooth), member.in_modes(moving))
        if noisy:
            drift = _by_mode(member, {k: rates[k].get(x, ZERO) for k in noisy})
            sigmas = {
                (member.number, w): _by_mode(member, {k: noises[k][x].get(w, ZERO) for k in noisy})
                for w in sorted({source for k in noisy for source in noises[k][x]})
            }
            form.noise[own[x]] = Diffusion(member.in_modes(noisy), drift, sigmas)


def _by_mode(member: Participant, formulas: dict[int, sympy.Expr]) -> sympy.Expr:
    alike: dict[sympy.Expr, list[int]] = {}
    for mode, formula in formulas.items():
        alike.setdefault(formula, []).append(mode)
    pieces = [(member.formula(formula), member.in_modes(modes)) for formula, modes in alike.items()]
    if pieces and pieces[0][1] is sympy.true:  # SymPy would search the formula to see that
        return pieces[0][0]
    return sympy.Piecewise(*pieces, (0, True))
