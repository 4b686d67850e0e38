"""The numbers that a part is given become its parameters, so that a run can change them."""

from __future__ import annotations

import inspect
import numbers
from typing import Any

import sympy

from ..model import draws
from ..model.aggregate import Aggregate
from ..model.numbers import Formula, as_expression
from ..model.symbols import duration


def setting(part: Aggregate, name: str, value: Formula) -> Any:
    """A number becomes the parameter `name`."""
    if isinstance(value, numbers.Real):
        return part.parameter(name, value, nonnegative=True)
    return open_draws(part, name, value)


def open_draws(part: Aggregate, name: str, value: Formula) -> Any:
    """The 2 of `exponential(2)` becomes the parameter `name_rate`, and so on for each law."""
    found = value.atoms(draws.Draw) if isinstance(value, sympy.Basic) else ()
    opened: dict[draws.Draw, draws.Draw] = {}
    for draw in sorted(found, key=lambda draw: draw.serial):
        values = [each.xreplace(opened) for each in draw.parameters]
        is_table = draw.law in ("choice", "draw")
        words = () if is_table else inspect.signature(getattr(draws, draw.law)).parameters
        for k, word in enumerate(words):
            label, count = f"{name}_{word}", 1
            while label in part.names:
                count += 1
                label = f"{name}_{word}_{count}"
            if values[k].is_number:
                is_signed = values[k] < 0 or draw.law == "normal" or word == "mu"
                signs = {} if is_signed else {"nonnegative": True}
                values[k] = part.parameter(label, values[k], **signs)
        opened[draw] = draws.Draw(*draw.args[:2], *values)
    return value.xreplace(opened) if opened else value


def of_job(given: Formula, job: Any) -> Any:
    return given(job) if callable(given) and not isinstance(given, sympy.Basic) else given


def time_for(part: Aggregate, name: str, time: Formula, job: Any) -> Any:
    """With None for `job`, it cannot be a function."""
    value = as_expression(time if job is None else of_job(time, job), f"the time {name!r}")
    return duration(setting(part, name, value))
