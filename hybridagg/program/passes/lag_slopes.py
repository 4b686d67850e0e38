"""Sensitivities through `ha.past`, for one direction.

The derivative of y = x(t - d) is the past of x's own, less y' times that of d. A break comes back
shifted by as much as the event that made it, and by the change of d.
"""

from __future__ import annotations

import sympy

from ...conventions import MARK
from ...errors import ModelError
from ...model.symbols import CONSTANT, ModelSymbol, roles_in
from ..form.derivatives import partial
from ..form.form import Form, Rule
from ..form.lags import TapSpec
from ..form.leaves import Either


def check_lags(form: Form, name: str) -> None:
    """It also has each lag's rule name its taps, so that the rates which read them jump."""
    taps = {cell for lag in form.lags for cell in lag.rule.touches}
    for lag in form.lags:
        if not (roles_in(lag.delay) <= CONSTANT and taps.isdisjoint(lag.taps)):
            raise ModelError(
                f"{name!r} has an ha.past whose delay varies, or that holds another ha.past, and "
                "those have no sensitivities. Compare runs with ha.sweep instead."
            )
        lag.rule.jump |= {cell: cell for cell in (lag.early, *lag.rule.mirrors)}


class LagSlopes:
    def __init__(
        self,
        form: Form,
        companions: dict[ModelSymbol, ModelSymbol],
        rates: dict[ModelSymbol, sympy.Expr],
    ) -> None:
        self.form = form
        self.slopes: dict[ModelSymbol, sympy.Expr] = {}
        """By tap, its derivative."""
        self.shifts: dict[int | None, sympy.Expr] = {}
        """By the timer of a lag, its τ."""
        self._kept = [form.cell() for _ in form.lags]
        """By lag, the τ of its latest break."""
        for lag, kept in zip(form.lags, self._kept, strict=True):
            read = [x for x in lag.delay.free_symbols if x in companions]
            longer = sympy.Add(*(partial(lag.delay, x) * companions[x] for x in read))
            for source, (cell, slopes, _) in list(lag.taps.items()):
                own = lag.tap(form, companions[source], bool(slopes)) if source in companions else 0
                self.slopes[cell] = own - longer * rates.get(cell, 0)
                form.recorded.update(self.slopes[cell].free_symbols)
            lag.taps[kept] = TapSpec(form.cell(), [], is_ahead=True)
            self.shifts[lag.rule.timer] = lag.taps[kept].cell + longer

    def keep_shift(self, rule: Rule, shift: sympy.Expr) -> None:
        """Within an instant, the τ of a jump goes before that of a mere kink."""
        for lag, kept in zip(self.form.lags, self._kept, strict=True):
            if (mark := lag.cells[MARK]) in rule.jump:
                order = sympy.Add(*rule.jump[mark].args) - mark
                rule.jump[kept] = Either(sympy.Le(order, mark, evaluate=False), shift, kept)
