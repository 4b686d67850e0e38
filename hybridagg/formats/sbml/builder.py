"""Declares the rules, reactions and events of an SBML model as an aggregate."""

from __future__ import annotations

from collections import Counter

import libsbml
import sympy

from ...model.aggregate import Aggregate
from ...model.draws import uniform
from ...model.events import EventOptions
from ...model.symbols import at_trigger
from .quantities import Quantities

Side = dict[sympy.Expr, sympy.Expr]
"""By state, how much of it a reaction takes or gives."""


def build(model: libsbml.Model, stochastic: bool) -> Aggregate:
    aggregate = Aggregate(model.getId() or "model")
    known = Quantities(model, aggregate, stochastic)
    now = known.now
    for name in known.in_order():
        value = now.value(name)
        if name not in aggregate.names:
            aggregate.define(name, value)
    aggregate.flow({known.stored[name]: now.rate(name) for name in known.rates})
    _add_reactions(known, stochastic)
    for name, species in known.species.items():
        amount = now.value(name) * now.size(name)
        if f"amount({name})" not in aggregate.names:
            aggregate.define(f"amount({name})", amount)
        aggregate.define(f"concentration({name})", amount / now.value(species.getCompartment()))
    _add_events(known)
    return aggregate


def _add_reactions(known: Quantities, stochastic: bool) -> None:
    aggregate, now = known.aggregate, known.now
    sides: dict[str, dict[int, Side]] = {name: {-1: {}, 1: {}} for name in known.reactions}
    for name, uses in known.uses.items():
        state, size = known.stored[name], 1 if name in known.as_amount else now.size(name)
        for use in uses:
            side = sides[use.reaction][use.sign]
            side[state] = side.get(state, 0) + now.stoichiometry(use) / size
    for name, reaction in known.reactions.items():
        rate, taken, given = now.value(name), sides[name][-1], sides[name][1]
        both = _directions(rate, taken) if stochastic and reaction.getReversible() else None
        if both is None:
            aggregate.reaction(
                taken, given, rate=rate, kind="jump" if stochastic else "flow", name=name
            )
        else:
            aggregate.define(name, rate)
            aggregate.reaction(taken, given, rate=both[0], kind="jump", name=f"forward({name})")
            aggregate.reaction(given, taken, rate=both[1], kind="jump", name=f"backward({name})")


def _directions(rate: sympy.Expr, taken: Side) -> tuple[sympy.Expr, sympy.Expr] | None:
    """The two directions of a net rate, if it is a difference. Each has its own fluctuations.

    What vanishes with a reactant, as the second term of k A (A - 1) does, is not the way back.
    """
    factors = sympy.Mul.make_args(rate)
    for factor in factors:
        terms = sympy.Add.make_args(sympy.expand_mul(factor))
        losses, gains = sympy.sift(terms, lambda x: x.as_coeff_Mul()[0].is_negative, binary=True)
        rest = sympy.Mul(*(other for other in factors if other is not factor))
        backward = -rest * sympy.Add(*losses)
        if gains and losses and not any(backward.xreplace({x: 0}).is_zero for x in taken):
            return rest * sympy.Add(*gains), backward
    return None


def _add_events(known: Quantities) -> None:
    aggregate, reader = known.aggregate, known.now.reader
    events = [x for x in known.model.getListOfEvents() if x.getTrigger()]
    ranked = {k: x.getPriority() for k, x in enumerate(events) if _is_given(x.getPriority())}
    priorities = {k: reader.number(each.getMath()) for k, each in ranked.items()}
    alike = Counter(float(x) if x.is_number else None for x in priorities.values())
    may_tie = len(priorities) > 1 and (None in alike or max(alike.values()) > 1)
    for k, event in enumerate(events):
        trigger = event.getTrigger()
        options = EventOptions(name=event.getId() or f"event({k + 1})", jump=_jump(known, event))
        if k in priorities:  # SBML breaks a tie at random
            options["priority"] = (priorities[k], uniform()) if may_tie else priorities[k]
        delay = reader.number(event.getDelay().getMath()) if _is_given(event.getDelay()) else None
        options["delay"] = None if delay is sympy.S.Zero else delay
        condition = reader.truth(trigger.getMath()) if trigger.isSetMath() else sympy.false
        at_start = not trigger.getInitialValue()
        if condition.free_symbols:
            persistent = trigger.getPersistent()
            aggregate.becomes(condition, at_start=at_start, persistent=persistent, **options)
        elif condition and at_start:
            aggregate.at(0, **options)
        else:
            aggregate.at([], **options)


def _is_given(part: libsbml.SBase | None) -> bool:
    return part is not None and part.isSetMath()


def _jump(known: Quantities, event: libsbml.Event) -> dict[sympy.Expr, sympy.Expr]:
    now, values = known.now, {}
    for each in filter(_is_given, event.getListOfEventAssignments()):
        value = now.reader.number(each.getMath())
        is_early = event.getUseValuesFromTriggerTime()
        values[each.getVariable()] = at_trigger(value) if is_early else value
    jump = {
        known.stored[name]: value * now.size(name) if name in known.as_amount else value
        for name, value in values.items()
    }
    # A change of a compartment keeps the amounts in it, also where a rate rule has the state.
    for name in known.rates:
        before, state = now.size(name), known.stored[name]
        if (after := before.xreplace(jump)) != before:
            jump[state] = jump.get(state, state) * before / after
    return jump
