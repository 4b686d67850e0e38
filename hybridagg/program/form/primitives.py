"""The functions that stable forms are made of, for SymPy, which has to differentiate them."""

from __future__ import annotations

import sympy


class Primitive(sympy.Function):
    """Unless it says otherwise, it is the row of `FUNCTIONS` that has its name in lower case."""

    is_real = True
    is_number = False


class Step(Primitive):
    """1 above zero, else 0. It picks one of two forms of the same function, so it has no slope."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


class Scale(Primitive):
    """Its argument, or 1 for 0. It is a factor that cancels, so it has no slope either."""

    fdiff = Step.fdiff


class Nudged(Primitive):
    """Its argument plus `pulses.TINY`, so that what is infinite at 0 is merely huge."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One


class Size(Primitive):
    """Its argument, or 0 where a step has taken that below zero.

    Unlike a `Clip`, it keeps its slope at 0, without which a series from there would never rise.
    """

    is_nonnegative = True
    fdiff = Nudged.fdiff

    @classmethod
    def eval(cls, value: sympy.Expr) -> sympy.Expr | None:
        return value if isinstance(value, cls) else None


class Snapped(Primitive):
    """Its first argument, or 0 if that is within the rounding errors of all its arguments."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One if argindex == 1 else sympy.S.Zero


class Gap(Primitive):
    """a - b, or 0 if that is only rounding. So a level can come to rest at the zero of a root."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One if argindex == 1 else sympy.S.NegativeOne


class Brink(Primitive):
    """A sum, given one of its terms, or 0 if it is barely negative. A step can pass its zero."""

    fdiff = Snapped.fdiff


class Tidy(Primitive):
    """A sum, given the size of its terms, or the simple fraction that is within its rounding."""

    fdiff = Snapped.fdiff


class Logistic(Primitive):
    """1 / (1 + exp(-u))."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self * Logistic(-self.args[0])


class LogSum(Primitive):
    """log(exp(a) + exp(b))."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return Logistic(self.args[argindex - 1] - self.args[2 - argindex])


class Fade(Primitive):
    """Given u and k, which is 0 or 1, exp(k u - max(u, 0)). Its kink cancels against a `Step`.

    With k = 1 it equals that of -u and 0, but for the side that its slope takes at u = 0.
    """

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self * (self.args[1] - Step(self.args[0]))


class Expm1(Primitive):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.exp(self.args[0])


class Log1p(Primitive):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return 1 / (1 + self.args[0])


class Erfc(Primitive):
    """SymPy's own would turn erfc(-u) into 2 - erfc(u)."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return -2 * sympy.exp(-(self.args[0] ** 2)) / sympy.sqrt(sympy.pi)


class Exprel(Primitive):
    """Given u and n, the n-th derivative of (exp(u) - 1) / u."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self.func(self.args[0], self.args[1] + 1)


class Sinc(Primitive):
    """Likewise, of sin(u) / u."""

    fdiff = Exprel.fdiff
