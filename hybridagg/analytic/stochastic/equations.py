"""The equations that the laws solve, written out."""

from __future__ import annotations

import itertools
from collections import Counter

import sympy

from ...errors import ModelError, NotSolvable
from ...model.symbols import t
from .chain import SMALL, Chain, TooMany
from .cone import Cone
from .instants import Instants
from .moments import Generator, Moment
from .process import Process


def equations_of(process: Process, order: int) -> list[sympy.Eq]:
    """Counts that only add things up are left out of a chain, which they would make infinite.

    Nothing leaves a state in which the run has stopped.
    """
    if not isinstance(order, int) or order < 1:
        raise ModelError(f"order is the degree of the highest moment, such as 2, not {order!r}.")
    stops = [rule for rule in process.rules if rule.event.stop]
    flags = [process.flag("stopped", stops)] if stops else []
    cone = Cone(process, [*process.changing(), *flags])
    core = Cone(
        process, [*(x for x in process.own if x in cone.states and not cone.is_tally(x)), *flags]
    )

    def chain(cone: Cone, discrete: set[sympy.Symbol]) -> Chain:
        for state in sorted(discrete & cone.fluid(), key=str):
            raise NotSolvable(f"the moment equations do not close, because of how {state} is read.")
        if stops and discrete != set(cone.states):
            raise NotSolvable(
                f"the moment equations do not close, since {stops[0].path!r} stops the run."
            )
        instants = Instants(cone, discrete)
        ended = [instants.discrete.index(x) for x in flags]
        return Chain(
            instants, SMALL, lambda origin, _: not (origin and any(origin[k] for k in ended))
        )

    try:
        is_chain = core.states and not core.fluid()
        found = chain(core, set(core.states)) if is_chain else chain(cone, cone.control())
    except TooMany:
        found = chain(cone, cone.control())
    if found.resets:
        raise NotSolvable(f"{found.instants.ats[0].rule.path!r} interrupts them at a fixed time.")
    generator, labels = Generator(found), _labels(found)
    powers = [
        tuple(each.count(x) for x in generator.free)
        for degree in range(len(labels) == 1, order + 1)
        for each in itertools.combinations_with_replacement(generator.free, degree)
    ]

    def unknown(moment: Moment, time: sympy.Expr = t) -> sympy.Expr:
        label, monomial = labels[moment[0]], generator.monomial(moment[1], generator.free)
        if len(labels) == 1:
            return sympy.Function(f"E[{monomial}]")(time) if any(moment[1]) else sympy.S.One
        return sympy.Function(f"E[{monomial}; {label}]" if any(moment[1]) else f"P[{label}]")(time)

    listed, period = [], found.period
    for moment, row in generator.equations(
        (i, x) for x in powers for i in range(len(labels))
    ).items():
        rate = sympy.Add(*(c * unknown(other) for other, c in row.items()))
        if (own := unknown(moment)) != 1 and period is None:
            listed.append(sympy.Eq(sympy.Derivative(own, t), rate))
        elif own != 1:
            listed.append(
                sympy.Eq(unknown(moment, t + period), sympy.expand_mul(own + period * rate))
            )
    return listed


def _labels(chain: Chain) -> list[str]:
    """States that differ only in what has no path, such as the entries of a queue, are numbered."""
    process, labels = chain.instants.cone.process, []
    for state in chain.states:
        shown = {
            x: y for x, y in zip(chain.instants.discrete, state, strict=True) if x in process.own
        }
        for x in (x for x in shown if process.own[x].role == "mode"):
            shown[x] = process.home[x].aggregate.mode_names[shown[x]]
        labels.append(
            ", ".join(f"{x}={y}" for x, y in shown.items() if x not in chain.instants.cone.clocks)
        )
    counts = Counter(labels)
    return [f"{x} #{k}" if counts[x] > 1 else x for k, x in enumerate(labels)]
