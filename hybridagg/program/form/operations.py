"""Operations that the passes need, and that SymPy does not have."""

from __future__ import annotations

import sympy

from ...model.sympy_internals import Boolean


class Whole(sympy.Function):
    """Its argument, which SymPy is to leave in one piece."""

    is_real = True

    @classmethod
    def eval(cls, value: sympy.Expr) -> sympy.Expr | None:
        return value if value.is_Atom or value.is_number else None


class Holds(Whole):
    """1 if its condition does, else 0. In a `Piecewise`, SymPy would multiply that out."""

    @classmethod
    def eval(cls, condition: Boolean) -> sympy.Expr | None:
        return sympy.Integer(bool(condition)) if condition in (sympy.true, sympy.false) else None


class Clip(sympy.Function):
    """Its argument, which only a solver's error or a trial step can take below zero."""

    is_nonnegative = True

    @classmethod
    def eval(cls, value: sympy.Expr) -> sympy.Expr | None:
        if not value.is_number:
            return None
        return sympy.Max(value, 0) if value.is_extended_real else sympy.nan

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One


def is_root(formula: sympy.Basic) -> bool:
    return formula.is_Pow and not formula.exp.is_integer and not formula.base.is_number


def is_gate(factor: sympy.Basic) -> bool:
    """Whether it switches the other factors off, as a branch would."""
    is_choice = factor.is_Piecewise and any(value.is_zero for value, _ in factor.args)
    return is_choice or isinstance(factor, sympy.Heaviside)


class Ratio(sympy.Function):
    """A quotient that is 0 where its denominator is."""

    is_real = True

    @classmethod
    def eval(cls, above: sympy.Expr, below: sympy.Expr) -> sympy.Expr | None:
        if any(each.is_number and each.is_zero for each in (above, below)):
            return sympy.S.Zero
        return above / below if below.is_number else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        above, below = self.args
        return Ratio(1, below) if argindex == 1 else -Ratio(above, below**2)


class Share(sympy.Function):
    """`part / whole`, but a half where `whole` is 0."""

    is_real = True

    @classmethod
    def eval(cls, part: sympy.Expr, whole: sympy.Expr) -> sympy.Expr | None:
        if not whole.is_number:
            return None
        return sympy.S.Half if whole.is_zero else part / whole

    fdiff = Ratio.fdiff
