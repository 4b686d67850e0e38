"""A body that only touches a wall has no speed there, so `(x <= 0) & (v < 0)` does not hold.

The touch and the zero of the speed are two roots at one time, and their errors would decide.
"""

from __future__ import annotations

import itertools

import sympy

from ...model.sympy_internals import Boolean
from ..form.form import Form
from ..form.zeros import multiple
from .switches import ROUGH


def without_idle_touches(form: Form, condition: Boolean) -> Boolean:
    """With `<` for each `<=` that also asks for motion inward. On a crossing the two agree."""
    if isinstance(condition, sympy.Or):
        return sympy.Or(*(without_idle_touches(form, each) for each in condition.args))
    if not isinstance(condition, sympy.And):
        return condition
    steady, moving = map(sympy.And.make_args, form.split(condition))
    weak = [x for x in moving if isinstance(x, sympy.Le | sympy.Ge) and not x.has(*ROUGH)]
    strict = [each for each in moving if isinstance(each, sympy.Lt | sympy.Gt)]
    for wall, motion in itertools.product(weak, strict):
        speed = form.derivative(wall.gts - wall.lts).xreplace(dict.fromkeys(steady, sympy.true))
        ratio = multiple(speed, motion.gts - motion.lts) if speed != 0 else None
        if ratio is not None and ratio.is_positive:
            condition = condition.xreplace({wall: wall.strict})
    return condition
