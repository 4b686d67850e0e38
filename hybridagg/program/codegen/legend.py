"""A comment that tells a reader what the numbers in a kind's source stand for."""

from __future__ import annotations

from ..form.cells import Cells
from ..form.conditions import Conditions
from .writer import Writer

_ROLES = {"shared": "parameter of a scheme", "signal": "input"}


def legend(cells: Cells, conditions: Conditions) -> str:
    """It is no part of the code that runs, which kinds with other names can therefore share."""
    form, out = cells.form, Writer()
    keepers = {cell: rule.label for rule in reversed(form.rules) for cell in rule.writes}
    for slot, cell in enumerate(cells.variables):
        if cell.role == "internal":
            about = f"kept for {_plain(keepers[cell])}" if keepers.get(cell) else "internal"
        elif cell in form.data:
            about = f"the number {form.parameters[cell]}"
        else:
            about = f"{_ROLES.get(cell.role, cell.role)} {_plain(cell.name)}"
        out.line(f"z[{slot}]: {about}{', flowing' * (cell in form.rates)}")
    for guard in conditions.guards.values():
        out.statement(f"g{guard.number}: the guard of {{}}", cells.value(guard.residual))
    for number, rule in enumerate(form.rules):
        about = "event" if rule.event >= 0 else "internal, for"
        trigger = "".join(
            f", on {what} {which}"
            for what, which in (("timer", rule.timer), ("contact", rule.input))
            if which is not None
        )
        out.line(f"rule {number}: {about} {_plain(rule.label or 'switches')}{trigger}")
    return "".join(f"# {line}\n" for line in out.lines)


def _plain(name: str) -> str:
    """A user's text must never become code, so only a name of one word is shown."""
    word = name.translate(str.maketrans("", "", ".,[]*_"))
    return name if word.isalnum() else "(name left out)"
