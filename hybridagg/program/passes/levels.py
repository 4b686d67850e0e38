"""The level under a root, such as h - outlet, becomes a state of its own.

A root is steepest at its zero, where a difference has the fewest digits. A trickle into an empty
tank would then raise the level by less than the rounding of h, and the outflow would be all noise.
Every method keeps an affine relation between states to within rounding, so the two stay together.
"""

from __future__ import annotations

from collections.abc import Iterator

import sympy

from ...conventions import DRIFT
from ...model.symbols import CONSTANT, ModelSymbol, roles_in
from ..form.actions import Assign
from ..form.form import FIRST, Form, Rule
from ..form.operations import Clip, is_root
from ..form.parts import by_text, find, replaced, symbols_in
from ..form.primitives import Brink, Size, Snapped
from ..form.stable import before_naming
from ..form.zeros import multiple
from .member import Participant
from .smoothing import rewrite_formulas


def track_levels(form: Form, members: list[Participant]) -> None:
    roots = [root for rate in form.rates.values() for root in find(rate, _is_steep_root)]
    cells: dict[sympy.Expr, ModelSymbol] = {}
    for level in by_text({each for root in roots for each in _sums(root.base)}):
        if _is_level(form, level) and not any(multiple(level, known) for known in cells):
            cells[level] = form.cell(Snapped(level))
    if not cells:
        return
    for level, cell in cells.items():
        slopes = ((level.diff(x), form.rates[x]) for x in form.moving_in(level))
        form.flow(cell, sympy.Add(*(slope * rate for slope, rate in slopes)))
        form.meanings[cell] = level
    by_symbols: dict[frozenset[sympy.Basic], list[sympy.Expr]] = {}
    for level in cells:
        by_symbols.setdefault(symbols_in(level), []).append(level)

    def tracked(formula: sympy.Basic) -> sympy.Basic:
        formula, changes = before_naming(formula, cells), {}
        for part in find(formula, _is_difference):
            for level in by_symbols.get(symbols_in(part), ()):
                if ratio := multiple(part if part.is_Add else part.lhs - part.rhs, level):
                    value = ratio * cells[level]
                    changes[part] = value if part.is_Add else part.func(value, 0, evaluate=False)
        return replaced(formula, changes)

    jumps = {rule: dict(rule.jump) for rule in form.rules}
    rewrite_formulas(form, members, tracked)
    for member in members:
        member.definitions = {name: tracked(each) for name, each in member.definitions.items()}
    form.recorded.update(cells.values())
    for rule, jump in jumps.items():
        for level, cell in cells.items():
            if not symbols_in(level).isdisjoint(rule.touches):
                rule.touches.add(cell)
                rule.actions.append(Assign(cell, Snapped(level, DRIFT * level)))
            elif not symbols_in(level).isdisjoint(jump):
                new = tracked(level.xreplace(jump))
                rule.jump[cell] = Snapped(new, DRIFT * new)
    for level, cell in cells.items():  # other conditions on the state must see it arrive
        state = by_text(form.moving_in(level))[0]
        exact = -level.xreplace({state: 0}) / level.diff(state)
        if any(state in rule.trigger_reads for rule in jumps):
            arrival = Rule("", urgent=sympy.Eq(cell, 0), jump={state: exact}, priority=FIRST)
            arrival.condition = sympy.Ne(state, exact, evaluate=False)
            form.rules.append(arrival)


def has_levels(form: Form) -> bool:
    """Whether a rate has a steep root of a state, or of a difference of states."""
    roots = (root for rate in form.rates.values() for root in find(rate, _is_steep_root))
    return any(form.moves(root.base) and form.is_affine(root.base) for root in roots)


def _is_steep_root(part: sympy.Basic) -> bool:
    return is_root(part) and not (part.exp.is_negative or (part.exp - 1).is_nonnegative)


def _is_difference(part: sympy.Basic) -> bool:
    return part.is_Add or part.is_Relational


def _sums(base: sympy.Basic) -> Iterator[sympy.Expr]:
    """Those at whose zero it is 0."""
    if base.is_Add:
        yield base
    elif isinstance(base, Clip | Brink | Size):
        yield from _sums(base.args[0])
    elif base.is_Mul or base.is_Piecewise:
        for part in base.args:
            yield from _sums(part.expr if base.is_Piecewise else part)


def _is_level(form: Form, total: sympy.Expr) -> bool:
    may_cancel = len({term.could_extract_minus_sign() for term in total.args}) == 2
    if not (may_cancel and form.moves(total) and roles_in(total) <= {"state", *CONSTANT}):
        return False
    states = form.moving_in(total)
    is_affine = total.is_polynomial(*states) and form.is_affine(total)
    return is_affine and all(total.diff(state).is_nonzero for state in states)
