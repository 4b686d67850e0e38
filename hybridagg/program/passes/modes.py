"""Flows of one shape in many modes, as one flow whose numbers are cells that each `goto` sets."""

from __future__ import annotations

import sympy

from ...model.aggregate import Aggregate
from ...model.symbols import ModelSymbol
from ..form.form import Form, Rule
from ..form.leaves import Either

MANY = 8
"""With no more modes than this, each has its own code, in which its numbers fold."""
Rates = dict[ModelSymbol, sympy.Expr]


def can_share(aggregate: Aggregate) -> bool:
    """A script may enter a mode without a `goto`, and noise has formulas of its own."""
    modes = range(len(aggregate.mode_names))
    has_script = any(event.do for event in aggregate.events.values())
    return len(modes) > MANY and not has_script and not any(map(aggregate.noise, modes))


class SharedFlows:
    """`rates` are by shape, and `selector` is the shape of the present mode."""

    def __init__(self, form: Form, by_mode: list[Rates], mode: ModelSymbol) -> None:
        self.form, self.mode, self.selector = form, mode, form.cell()
        self._cells: list[ModelSymbol] = []
        numbers: list[list[sympy.Expr]] = [[] for _ in by_mode]
        alike: dict[tuple[tuple[ModelSymbol, sympy.Expr], ...], list[int]] = {}
        for k, rates in enumerate(by_mode):
            shape = tuple((x, self._shape(rate, numbers[k])) for x, rate in rates.items())
            alike.setdefault(shape, []).append(k)
        self.rates: list[Rates] = []
        self._values: dict[ModelSymbol, dict[int, sympy.Expr]] = {self.selector: {}}
        for shape, modes in alike.items():
            self._values[self.selector] |= dict.fromkeys(modes, sympy.S(len(self.rates)))
            common = {}
            for cell, *values in zip(self._cells, *(numbers[k] for k in modes), strict=False):
                if len(set(values)) == 1:
                    common[cell] = values[0]
                else:
                    self._values.setdefault(cell, {}).update(zip(modes, values, strict=True))
            self.rates.append({x: rate.xreplace(common) for x, rate in shape})
        form.selectors[self.selector] = tuple(range(len(self.rates)))
        form.states |= {cell: _pick(values, mode) for cell, values in self._values.items()}

    def declare(self, states: list[ModelSymbol]) -> None:
        for x in states:
            shapes = enumerate(self.rates)
            pieces = [(rates[x], sympy.Eq(self.selector, k)) for k, rates in shapes if x in rates]
            if pieces:
                always = len(pieces) == len(self.rates)
                last = (pieces.pop()[0] if always else 0, True)
                flows = sympy.Or(always, *(holds for _, holds in pieces))
                self.form.flow(x, sympy.Piecewise(*pieces, last), flows)

    def _shape(self, formula: sympy.Basic, numbers: list[sympy.Expr]) -> sympy.Basic:
        """With a cell for each part that reads nothing but parameters, which joins `numbers`."""
        if self._is_constant(formula):
            numbers.append(formula)
            self._cells += [self.form.cell()] if len(numbers) > len(self._cells) else []
            return self._cells[len(numbers) - 1]
        args = formula.args
        if formula.is_Pow and formula.exp.is_number:
            return self._shape(formula.base, numbers) ** formula.exp
        if formula.is_Add or formula.is_Mul:
            constant, rest = sympy.sift(args, self._is_constant, binary=True)
            args = [formula.func(*constant)] * bool(constant) + rest
        return formula.func(*(self._shape(arg, numbers) for arg in args)) if args else formula

    def _is_constant(self, formula: sympy.Basic) -> bool:
        if not isinstance(formula, sympy.Expr):
            return False
        symbols = formula.free_symbols
        return formula.is_number or (bool(symbols) and symbols <= self.form.parameters.keys())

    def follow(self, rules: list[Rule]) -> None:
        for rule in rules:
            if self.mode in rule.jump:
                target = rule.jump[self.mode]
                rule.jump |= {cell: _at(values, target) for cell, values in self._values.items()}


def _at(values: dict[int, sympy.Expr], target: sympy.Expr) -> sympy.Expr:
    if target.is_number:
        return values.get(int(target), sympy.S.Zero)
    if isinstance(target, sympy.Piecewise) and len(target.args) == 2:  # as a choice of modes is
        (first, condition), (second, _) = target.args
        return Either(condition, _at(values, first), _at(values, second))
    return _pick(values, target)


def _pick(values: dict[int, sympy.Expr], mode: sympy.Expr) -> sympy.Expr:
    """By halving. A mode that has no value gets any."""
    modes = sorted(values)
    if len(set(values.values())) == 1:
        return values[modes[0]]
    middle = len(modes) // 2
    low, high = ({k: values[k] for k in half} for half in (modes[:middle], modes[middle:]))
    return Either(
        sympy.Lt(mode, modes[middle], evaluate=False), _pick(low, mode), _pick(high, mode)
    )
