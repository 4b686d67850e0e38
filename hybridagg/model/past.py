"""`past`: the value that a formula had some time ago."""

from __future__ import annotations

import numpy as np
import sympy

from ..errors import ModelError
from .draws import Draw
from .numbers import Formula, as_array, as_expression
from .symbols import CONSTANT, New, roles_in
from .sympy_internals import LatexPrinter, StrPrinter


class Past(sympy.Function):
    """Its arguments are those of `past`."""

    is_real = True
    is_number = False

    def _sympystr(self, printer: StrPrinter) -> str:
        expr, delay, *before = map(printer.doprint, self.args)
        return f"past({', '.join([expr, delay, *(f'before={each}' for each in before)])})"

    def _latex(self, printer: LatexPrinter) -> str:
        return rf"\operatorname{{past}}\left({', '.join(map(printer._print, self.args))}\right)"


def past(expr: Formula, delay: Formula, before: Formula | None = None) -> sympy.Expr:
    """The value that `expr` had `delay` ago. The delay may vary with time and state.

    `before` is its value before the run: a number, or a formula in `ha.t` and parameters. By
    default it is the initial value. Of a vector, it is taken for each component.

    >>> import hybridagg as ha
    >>> loop = ha.Aggregate("loop")
    >>> x = loop.state("x", 1)
    >>> loop.flow({x: -ha.past(x, 1)})
    >>> round(ha.simulate(loop, until=2).final["x"], 9)
    -0.5
    """
    if isinstance(expr, sympy.MatrixBase):
        values = np.array(None) if before is None else as_array(before, "before=")
        values = values if values.ndim else values.repeat(len(expr))
        if values.size != len(expr):
            raise ModelError(f"before= needs one value, or {len(expr)}, but has {values.size}.")
        pasts = [past(x, delay, value) for x, value in zip(expr, values.flat, strict=True)]
        return type(expr)(*expr.shape, pasts)
    given = {"formula": expr, "delay": delay} | ({} if before is None else {"before=": before})
    args = [as_expression(value, f"the {name} of ha.past") for name, value in given.items()]
    for arg in args:
        if arg.has(Draw, New) or roles_in(arg) & {"signal", "front"}:
            raise ModelError(
                f"ha.past cannot follow {arg}: a draw, a signal, ha.new and the front of a queue "
                "have no value between events. Keep it in a state, and use that."
            )
    if args[1].is_negative:
        raise ModelError(f"the delay of ha.past is {delay}; it must not be negative.")
    if before is not None and (args[2].has(Past) or roles_in(args[2]) - {"time", *CONSTANT}):
        raise ModelError(f"before={before} reads a state. Write it in ha.t and parameters alone.")
    is_constant = before is None and roles_in(args[0]) <= CONSTANT and not args[0].has(Past)
    return args[0] if is_constant or args[1].is_zero else Past(*args)


def outermost_pasts(formula: sympy.Basic) -> list[Past]:
    """Each comes before any that it holds, so replacing them in turn leaves none."""
    return sorted(formula.atoms(Past), key=lambda each: (-len(str(each)), str(each)))
