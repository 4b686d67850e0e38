"""Writes small SBML models, whose formulas are in libSBML's infix notation."""

import libsbml


def _add(element, formula=None, **attributes):
    for name, value in attributes.items():
        status = getattr(element, f"set{name[0].upper()}{name[1:]}")(value)
        assert status == libsbml.LIBSBML_OPERATION_SUCCESS, name
    if formula is not None:
        element.setMath(libsbml.parseL3Formula(str(formula)))
        assert element.isSetMath(), formula
    return element


class Text:
    """A model of level 3, with the compartment `cell`."""

    def __init__(self, size=1, constant=True):
        self.document = libsbml.SBMLDocument(3, 2)
        self.model = _add(self.document.createModel(), id="model")
        _add(self.model.createCompartment(), id="cell", size=size, constant=constant)

    def parameters(self, **values):
        for name, value in values.items():
            _add(self.model.createParameter(), id=name, value=value, constant=False)
        return self

    def species(self, name, **attributes):
        defaults = {"hasOnlySubstanceUnits": False, "boundaryCondition": False, "constant": False}
        _add(self.model.createSpecies(), id=name, compartment="cell", **defaults | attributes)
        return self

    def reaction(self, name, reactants, products, law, reversible=False, **local):
        reaction = _add(self.model.createReaction(), id=name, reversible=reversible)
        for create, side in (
            (reaction.createReactant, reactants),
            (reaction.createProduct, products),
        ):
            for species, count in side.items():
                given = {"id": count} if isinstance(count, str) else {"stoichiometry": count}
                _add(create(), species=species, constant=not isinstance(count, str), **given)
        kinetics = _add(reaction.createKineticLaw(), law)
        for parameter, value in local.items():
            _add(kinetics.createLocalParameter(), id=parameter, value=value)
        return self

    def function(self, name, formula):
        _add(self.model.createFunctionDefinition(), formula, id=name)
        return self

    def rates(self, **formulas):
        for name, formula in formulas.items():
            _add(self.model.createRateRule(), formula, variable=name)
        return self

    def rules(self, **formulas):
        for name, formula in formulas.items():
            _add(self.model.createAssignmentRule(), formula, variable=name)
        return self

    def initially(self, **formulas):
        for name, formula in formulas.items():
            _add(self.model.createInitialAssignment(), formula, symbol=name)
        return self

    def event(self, name, trigger, jump, delay=None, priority=None, early=True, **flags):
        event = _add(self.model.createEvent(), id=name, useValuesFromTriggerTime=early)
        _add(event.createTrigger(), trigger, **{"initialValue": True, "persistent": True} | flags)
        for create, formula in (event.createDelay, delay), (event.createPriority, priority):
            if formula is not None:
                _add(create(), formula)
        for variable, formula in jump.items():
            _add(event.createEventAssignment(), formula, variable=variable)
        return self

    def __str__(self):
        return libsbml.writeSBMLToString(self.document)

    def save(self, folder):
        path = folder / "model.xml"
        path.write_text(str(self), encoding="utf-8")
        return path
