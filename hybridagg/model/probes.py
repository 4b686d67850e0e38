"""A scheme's measure is kept by a probe: one more element, which listens to the contact."""

from __future__ import annotations

import sympy

from ..errors import ModelError
from .aggregate import Aggregate
from .contacts import PLAIN, OutputField
from .elements import Contact
from .measures import Statistic, checked_measure
from .numbers import Formula

OWN = ""
"""The name of a probe's one measure, whose path is then that of the probe."""


def probe_for(name: str, stat: Statistic, *given: Formula) -> tuple[Aggregate, Contact]:
    """`given` are `what`, `by` and `weight`. The probe's input is "in"."""
    label, probe = f"the measure {name!r}", Aggregate("probe")
    formulas = [OutputField(x, PLAIN) if isinstance(x, Contact) else x for x in given]
    read = {y for x in formulas if isinstance(x, sympy.Basic) for y in x.atoms(OutputField)}
    contact, *others = {field.output for field in read} or [None]
    if others or not isinstance(contact, Contact) or not contact.sends:
        raise ModelError(
            f"{label} must be of one output of an element, such as till['out']['size'] or "
            "till['waited'] <= 2. Measure a state in its aggregate, or show it on an output."
        )
    if contact.declared.continuous:
        names = dict.fromkeys(read, probe.input("in", continuous=True, many=True))
    else:
        is_counted = stat == "rate" and isinstance(given[0], Contact)
        fields = sorted({x.field for x in read if not is_counted or x is not formulas[0]}) or None
        heard, seen = probe.input("in", fields, many=True), probe.output("seen", fields)
        probe.on(heard, emit={seen: heard if fields else 0}, name="see")
        names = {field: OutputField(seen, field.field) for field in read}
    what, by, weight = (x.xreplace(names) if isinstance(x, sympy.Basic) else x for x in formulas)
    probe.measures[OWN] = checked_measure(probe._scope(), label, what, stat, by, weight)
    return probe, contact
