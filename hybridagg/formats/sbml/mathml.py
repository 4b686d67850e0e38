"""From SBML's formulas to SymPy's. A truth value may stand for 1 or 0, and a number for one."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping

import libsbml
import sympy

from ...errors import ModelError
from ...model.sympy_internals import Boolean, settled

INFINITE = (sympy.oo, -sympy.oo)
UNDEFINED = (sympy.nan, sympy.zoo, sympy.I)
WHOLE = (sympy.floor, sympy.ceiling)
AVOGADRO = 6.02214179e23
"""As the specification fixes it."""
Names = Mapping[str, sympy.Basic]


def number(value: float) -> sympy.Expr:
    """A whole number is exact, so that a negative base can have it as a power."""
    return sympy.Integer(int(value)) if value % 1 == 0 and abs(value) < 1e15 else sympy.S(value)


def as_number(value: sympy.Basic) -> sympy.Expr:
    return value if isinstance(value, sympy.Expr) else sympy.Piecewise((1, value), (0, True))


def as_truth(value: sympy.Basic) -> Boolean:
    return _compare(sympy.Ne, value, sympy.S.Zero) if isinstance(value, sympy.Expr) else value


def _compare(relation: type, *sides: sympy.Basic) -> Boolean:
    pairs = itertools.pairwise(sides)
    return sympy.And(*(_relate(relation, *map(_real, pair)) for pair in pairs))


def _relate(relation: type, *sides: sympy.Expr) -> Boolean:
    """SymPy would take a `Piecewise` apart too, but fails at a branch that has no value."""
    parts = sympy.preorder_traversal(sympy.Tuple(*sides))
    if (choice := next((part for part in parts if part.is_Piecewise), None)) is not None:
        cases = ((holds, _taking(sympy.Tuple(*sides), choice, x)) for x, holds in _cases(choice))
        return sympy.Or(*(holds & _compare(relation, *each) for holds, each in cases))
    if sympy.nan in sides:
        return sympy.S(relation is sympy.Ne)
    if any(side in INFINITE for side in sides):  # what varies is finite, and so as good as 0
        sides = tuple(side if side.is_number else sympy.S.Zero for side in sides)
    return settled(relation(*sides, evaluate=(sides[0] - sides[1]).is_number))


def _taking(formula: sympy.Basic, choice: sympy.Piecewise, value: sympy.Expr) -> sympy.Basic:
    """As `xreplace`, in which `Min` and `Max` would refuse an argument that has no value."""
    if formula == choice or not formula.has(choice):
        return value if formula == choice else formula
    args = [_taking(arg, choice, value) for arg in formula.args]
    if isinstance(formula, sympy.Min | sympy.Max):
        args = [*map(_real, args)]
        return sympy.nan if sympy.nan in args else _as_written(formula.func)(*args)
    return formula.func(*args)


def _cases(choice: sympy.Piecewise) -> Iterator[tuple[sympy.Expr, Boolean]]:
    """Each value, with the whole condition under which it is taken."""
    passed = sympy.true
    for value, holds in choice.args:
        yield value, passed & holds
        passed &= ~holds


def _divide(above: sympy.Expr, below: sympy.Expr) -> sympy.Expr:
    return above * sympy.oo if below is sympy.S.Zero else above / below


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """SymPy would write 0**-u with a complex infinity."""
    if base.is_Piecewise and not exponent.is_number:
        return sympy.Piecewise(*((_power(value, exponent), holds) for value, holds in base.args))
    if base is sympy.S.Zero and not exponent.is_number:
        signs = (_compare(relation, exponent, sympy.S.Zero) for relation in (sympy.Gt, sympy.Eq))
        return sympy.Piecewise(*zip((0, 1), signs, strict=True))
    return base**exponent


def _logarithm(base: sympy.Expr, value: sympy.Expr) -> sympy.Expr:
    return (-sympy.oo if value is sympy.S.Zero else sympy.log(value)) / sympy.log(base)


def _as_written(function: type) -> Callable[..., sympy.Expr]:
    """SymPy's own simplification of it is slow, and brings in real and imaginary parts."""
    return lambda *args: function(*args, evaluate=all(arg.is_number for arg in args))


def _inverse(name: str) -> Callable[[sympy.Expr], sympy.Expr]:
    """SymPy holds that the angle of any whole number is irrational, and so never 0."""
    function = getattr(sympy, f"a{name}")
    return lambda u: function(u if u.is_number or not u.has(*WHOLE) else 1.0 * u)


def _real(value: sympy.Basic) -> sympy.Basic:
    """As in floats, NaN outside the real domain of a function. A branch that is so is left out."""
    if not isinstance(value, sympy.Expr) or value.is_Atom:
        return sympy.nan if value in UNDEFINED else value
    if value.is_number:
        return value if value.is_extended_real else sympy.nan
    if not value.has(*UNDEFINED):
        return value
    if value.is_Piecewise:
        cases = [(_real(x), holds) for x, holds in _cases(value)]
        kept = [case for case in cases if case[0] is not sympy.nan]
        return sympy.Piecewise(*kept) if kept else sympy.nan
    args = [*map(_real, value.args)]
    return sympy.nan if sympy.nan in args else value.func(*args)


def _quotient(above: sympy.Expr, below: sympy.Expr) -> sympy.Expr:
    """Rounded toward zero."""
    ratio = _real(_divide(above, below))
    is_positive = _compare(sympy.Ge, ratio, sympy.S.Zero)
    return sympy.Piecewise((sympy.floor(ratio), is_positive), (sympy.ceiling(ratio), True))


def _by_type(table: dict[str, Callable[..., sympy.Basic]]) -> dict[int, Callable[..., sympy.Basic]]:
    return {getattr(libsbml, f"AST_{name}"): function for name, function in table.items()}


CIRCULAR = [name + h for name in ("sin", "cos", "tan", "sec", "csc", "cot") for h in ("", "h")]
RELATIONS = {"EQ": "Eq", "NEQ": "Ne", "LT": "Lt", "LEQ": "Le", "GT": "Gt", "GEQ": "Ge"}
OF_NUMBERS = _by_type(
    {
        "CONSTANT_E": lambda: sympy.E,
        "CONSTANT_PI": lambda: sympy.pi,
        "CONSTANT_TRUE": lambda: sympy.true,
        "CONSTANT_FALSE": lambda: sympy.false,
        "NAME_AVOGADRO": lambda: sympy.Float(AVOGADRO),
        "PLUS": sympy.Add,
        "MINUS": lambda first, *rest: first - sympy.Add(*rest) if rest else -first,
        "TIMES": sympy.Mul,
        "DIVIDE": _divide,
        "POWER": _power,
        "FUNCTION_POWER": _power,
        "FUNCTION_ROOT": lambda *args: _power(
            args[-1], _divide(sympy.S.One, args[0] if args[1:] else 2)
        ),
        "FUNCTION_LOG": lambda *args: _logarithm(args[0] if args[1:] else 10, args[-1]),
        "FUNCTION_LN": functools.partial(_logarithm, sympy.E),
        "FUNCTION_EXP": sympy.exp,
        "FUNCTION_ABS": _as_written(sympy.Abs),
        "FUNCTION_FLOOR": sympy.floor,
        "FUNCTION_CEILING": sympy.ceiling,
        "FUNCTION_FACTORIAL": sympy.factorial,
        "FUNCTION_MIN": _as_written(sympy.Min),
        "FUNCTION_MAX": _as_written(sympy.Max),
        "FUNCTION_QUOTIENT": _quotient,
        "FUNCTION_REM": lambda above, below: above - below * _quotient(above, below),
        **{f"FUNCTION_{name.upper()}": getattr(sympy, name) for name in CIRCULAR},
        **{f"FUNCTION_ARC{name.upper()}": _inverse(name) for name in CIRCULAR},
        **{
            f"RELATIONAL_{name}": functools.partial(_compare, getattr(sympy, relation))
            for name, relation in RELATIONS.items()
        },
    }
)
OF_TRUTHS = _by_type(
    {
        f"LOGICAL_{name.upper()}": getattr(sympy, name)
        for name in ("And", "Or", "Xor", "Not", "Implies")
    }
)


class Reader:
    """Reads formulas, given the time, and the `value` and the `rate` of change of each id."""

    def __init__(
        self,
        model: libsbml.Model,
        time: sympy.Expr,
        value: Callable[[str], sympy.Expr],
        rate: Callable[[str], sympy.Expr],
        past: Callable[[libsbml.ASTNode, sympy.Expr, Names], sympy.Expr],
    ) -> None:
        self.functions = {each.getId(): each for each in model.getListOfFunctionDefinitions()}
        self.time, self.value, self.rate, self.past = time, value, rate, past

    def number(self, node: libsbml.ASTNode, local: Names | None = None) -> sympy.Expr:
        """`local` are the names that hide the model's own."""
        return as_number(self._read(node, local or {}))

    def truth(self, node: libsbml.ASTNode) -> Boolean:
        return as_truth(self._read(node, {}))

    def _read(self, node: libsbml.ASTNode, local: Names) -> sympy.Basic:
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            name = node.getName()
            return local[name] if name in local else self.value(name)
        if kind == libsbml.AST_NAME_TIME:
            return self.time
        if kind == libsbml.AST_RATIONAL:
            return _divide(number(node.getNumerator()), number(node.getDenominator()))
        if node.isNumber():
            return number(node.getValue())
        if kind == libsbml.AST_FUNCTION_RATE_OF:
            name = node.getChild(0).getName()
            return sympy.S.Zero if name in local else self.rate(name)
        if kind == libsbml.AST_FUNCTION_DELAY:
            return self.past(node.getChild(0), self.number(node.getChild(1), local), local)
        args = [self._read(child, local) for child in _operands(node)]
        if kind in OF_NUMBERS:
            return _real(OF_NUMBERS[kind](*map(as_number, args)))
        if kind in OF_TRUTHS:
            return OF_TRUTHS[kind](*map(as_truth, args))
        if kind == libsbml.AST_FUNCTION_PIECEWISE:
            conditions = [*map(as_truth, args[1::2]), sympy.true]
            pieces = zip(map(as_number, args[::2]), conditions, strict=False)
            return _real(sympy.Piecewise(*pieces))
        function = self.functions.get(node.getName()) if kind == libsbml.AST_FUNCTION else None
        if function is None or function.getBody() is None:
            raise ModelError(f"it calls the function {node.getName()!r}, but gives no formula.")
        names = [function.getArgument(k).getName() for k in range(function.getNumArguments())]
        return self._read(function.getBody(), dict(zip(names, args, strict=True)))


def names_in(node: libsbml.ASTNode) -> list[str]:
    if node.getType() == libsbml.AST_NAME:
        return [node.getName()]
    return [name for child in _operands(node) for name in names_in(child)]


def _operands(node: libsbml.ASTNode) -> list[libsbml.ASTNode]:
    """libSBML nests a long sum or product in pairs, which may be deeper than Python's stack."""
    nested = node.getType() if node.getType() in (libsbml.AST_PLUS, libsbml.AST_TIMES) else None
    found, ahead = [], [node]
    while ahead:
        each = ahead.pop()
        if each is node or each.getType() == nested:
            ahead += map(each.getChild, reversed(range(each.getNumChildren())))
        else:
            found.append(each)
    return found
