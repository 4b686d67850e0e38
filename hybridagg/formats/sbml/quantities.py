"""What each id of a model stands for: a parameter, a state, or a formula in those."""

from __future__ import annotations

import functools
from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import NamedTuple

import libsbml
import sympy

from ...errors import ModelError
from ...model.aggregate import Aggregate
from ...model.past import Past, past
from ...model.symbols import t
from .mathml import INFINITE, Names, Reader, names_in, number


class Use(NamedTuple):
    """A species as a reactant, with the sign -1, or as a product."""

    reaction: str
    sign: int
    reference: libsbml.SpeciesReference


class Moment:
    """The value of each id as a formula: at any time, or at the start in parameters alone.

    `free` gives those that no rule or kinetic law determines.
    """

    def __init__(
        self, quantities: Quantities, time: sympy.Expr, free: Callable[[str], sympy.Expr]
    ) -> None:
        self.quantities, self.free = quantities, free
        self.reader = Reader(quantities.model, time, self.value, self.rate, self.past)
        self._values: dict[str, sympy.Expr] = {}

    def value(self, name: str) -> sympy.Expr:
        known = self.quantities
        if name not in self._values:
            if name in known.assignments:
                self._values[name] = self.reader.number(known.assignments[name])
            elif name in known.reactions:
                law = known.reactions[name].getKineticLaw()
                is_given = law is not None and law.isSetMath()
                self._values[name] = (
                    self.reader.number(law.getMath(), known.local(name))
                    if is_given
                    else sympy.S.Zero
                )
            elif name in known.elements:
                self._values[name] = self.free(name)
            else:
                raise KeyError(name)
        return self._values[name]

    def past(self, node: libsbml.ASTNode, delay: sympy.Expr, local: Names) -> sympy.Expr:
        """SBML's delay."""
        known = self.quantities
        if self is not known.now:
            return known.before(self.reader.time - delay).reader.number(node, local)
        # The arguments of a function have been read already, as they are now.
        given = {name: _held_before(x, known.aggregate) for name, x in local.items()}
        before = known.before(t).reader.number(node, given)
        now = self.reader.number(node, local)
        is_initial = not before.has(t) and before == _held_before(now, known.aggregate)
        return past(now, delay, None if is_initial else before)

    def size(self, name: str) -> sympy.Expr:
        """What turns the value of an id into an amount: for a concentration, its compartment."""
        compartment = self.quantities.compartment_of.get(name)
        return sympy.S.One if compartment is None else self.value(compartment)

    def stoichiometry(self, use: Use) -> sympy.Expr:
        """The amount of the species for each unit of the reaction's extent."""
        reference, model = use.reference, self.quantities.model
        if reference.isSetStoichiometryMath() and reference.getStoichiometryMath().isSetMath():
            count = self.reader.number(reference.getStoichiometryMath().getMath())
        elif reference.getId() in self.quantities.elements:
            count = self.value(reference.getId())
        else:
            count = _declared(reference)
        species = self.quantities.elements[reference.getSpecies()]
        factor = species.getConversionFactor() or model.getConversionFactor()
        return count * self.value(factor) if factor else count

    def rate(self, name: str) -> sympy.Expr:
        """SBML's rateOf."""
        known = self.quantities
        if name in known.rates:
            return self.reader.number(known.rates[name])
        if name in known.assignments:
            raise ModelError(f"it asks for the rate of {name!r}, which an assignment rule sets.")
        uses = known.uses.get(name, ())
        change = sympy.Add(*(x.sign * self.stoichiometry(x) * self.value(x.reaction) for x in uses))
        if name in known.compartment_of:
            change -= self.value(name) * self.rate(known.compartment_of[name])
        return change / self.size(name)


class Quantities:
    """Declares each id in `aggregate` once a formula needs it, and so after all that it needs."""

    def __init__(self, model: libsbml.Model, aggregate: Aggregate, stochastic: bool) -> None:
        self.model, self.aggregate = model, aggregate
        self.reactions = {each.getId(): each for each in model.getListOfReactions()}
        self.species = {each.getId(): each for each in model.getListOfSpecies()}
        self.compartment_of = {
            name: each.getCompartment()
            for name, each in self.species.items()
            if not each.getHasOnlySubstanceUnits()
        }
        """For each species that formulas read as a concentration."""
        listed = [*model.getListOfCompartments(), *model.getListOfParameters()]
        self.elements = self.species | {each.getId(): each for each in listed}
        self.uses: dict[str, list[Use]] = {}
        """By species, the reactions that change it."""
        for name, reaction in self.reactions.items():
            sides = (-1, reaction.getListOfReactants()), (1, reaction.getListOfProducts())
            for use in (Use(name, sign, each) for sign, side in sides for each in side):
                self._note(use)
        rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
        self.assignments = {x.getVariable(): x.getMath() for x in rules if x.isAssignment()}
        self.rates = {x.getVariable(): x.getMath() for x in rules if x.isRate()}
        self.initial = {
            x.getSymbol(): x.getMath() for x in model.getListOfInitialAssignments() if x.isSetMath()
        }
        jumps = [x for event in model.getListOfEvents() for x in event.getListOfEventAssignments()]
        self.changing = {*self.rates, *self.uses, *(x.getVariable() for x in jumps)}
        varying = self.changing | self.assignments.keys()
        self.as_amount = {
            name
            for name, compartment in self.compartment_of.items()
            if name not in self.rates
            and (compartment in varying or (stochastic and name in self.uses))
        }
        """The concentrations that are kept as amounts, since those are conserved or counted."""
        self.stored: dict[str, sympy.Expr] = {}
        """The state or the parameter that holds each id."""
        self.now, self.start = Moment(self, t, self._now), Moment(self, sympy.S.Zero, self._start)
        self.local = functools.cache(self._local)

    def _note(self, use: Use) -> None:
        reference = use.reference
        if self.model.getLevel() > 2 and reference.isSetId():
            self.elements[reference.getId()] = reference
        species = self.species[reference.getSpecies()]
        if not (species.getBoundaryCondition() or species.getConstant()):
            self.uses.setdefault(species.getId(), []).append(use)

    def in_order(self) -> list[str]:
        """All ids. Each rule follows those that it reads, so a long chain needs no deep stack."""
        reads = {name: names_in(formula) for name, formula in self.assignments.items()}
        ruled = [name for name in TopologicalSorter(reads).static_order() if name in reads]
        return [name for name in self.elements if name not in reads] + ruled

    def before(self, time: sympy.Expr) -> Moment:
        """Before the start, initial assignments hold as rules do."""

        def free(name: str) -> sympy.Expr:
            value = moment.reader.number(self.initial[name]) if name in self.initial else None
            is_fixed = value is None or (time.has(t) and not value.has(t))
            return self._start(name) if is_fixed else value

        moment = Moment(self, time, free)
        moment.reader.rate = lambda name: moment.value(name).diff(t)
        return moment

    def _now(self, name: str) -> sympy.Expr:
        stored = self._store(name)
        return stored / self.now.size(name) if name in self.as_amount else stored

    def _start(self, name: str) -> sympy.Expr:
        if name in self.changing:
            return self._given(name, as_amount=False)
        stored = self._store(name)
        return stored / self.start.size(name) if name in self.as_amount else stored

    def _store(self, name: str) -> sympy.Expr:
        if name not in self.stored:
            label = f"amount({name})" if name in self.as_amount else name
            self.stored[name] = self._declare(
                label, self._given(name, name in self.as_amount), name in self.changing
            )
        return self.stored[name]

    def _declare(self, label: str, value: sympy.Expr, changes: bool) -> sympy.Expr:
        """An infinite or missing constant stays a number, so that only a real use of it fails."""
        if not value.has(sympy.nan, *INFINITE):
            return (self.aggregate.state if changes else self.aggregate.parameter)(label, value)
        if changes:
            raise ModelError(f"{label!r} has no finite initial value. Give it one.")
        return self.aggregate.define(label, value)

    def _given(self, name: str, as_amount: bool) -> sympy.Expr:
        """The initial value, as formulas read it or else as an amount."""
        element, start = self.elements[name], self.start
        if name in self.initial:
            value = start.reader.number(self.initial[name])
        elif name not in self.species:
            value = _declared(element)
        elif element.isSetInitialConcentration():
            value = number(element.getInitialConcentration())
            value *= 1 if name in self.compartment_of else start.value(element.getCompartment())
        else:
            amount = number(element.getInitialAmount() if element.isSetInitialAmount() else 0)
            return amount if as_amount else amount / start.size(name)
        return value * start.size(name) if as_amount else value

    def _local(self, reaction: str) -> dict[str, sympy.Expr]:
        """The parameters inside its kinetic law."""
        law, found = self.reactions[reaction].getKineticLaw(), {}
        for each in map(law.getParameter, range(law.getNumParameters())):
            label = f"{reaction}_{each.getId()}"
            while (
                label in self.elements or label in self.reactions or label in self.aggregate.names
            ):
                label += "_"
            found[each.getId()] = self._declare(label, _declared(each), changes=False)
        return found


def _held_before(formula: sympy.Basic, aggregate: Aggregate) -> sympy.Basic:
    earlier = formula.replace(Past, lambda expr, by, *given: (expr, *given)[-1].subs(t, t - by))
    return earlier.xreplace(aggregate.states)


def _declared(element: libsbml.SBase) -> sympy.Expr:
    """A size or a stoichiometry that the file leaves out is 1."""
    if isinstance(element, libsbml.Compartment):
        return number(element.getSize() if element.isSetSize() else 1)
    if isinstance(element, libsbml.SpeciesReference):
        count = number(element.getStoichiometry())
        return sympy.S.One if count is sympy.nan else count / element.getDenominator()
    return number(element.getValue()) if element.isSetValue() else sympy.nan
