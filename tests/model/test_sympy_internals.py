"""If one of these fails after an upgrade of SymPy, mend hybridagg/model/sympy_internals.py."""

import sympy

from hybridagg.model import sympy_internals as internals


def test_uncached_symbols_are_new_objects():
    first, second = (internals.uncached_symbol(sympy.Symbol, "x", positive=True) for _ in range(2))
    assert first is not second and first.is_positive, "SymPy has changed Symbol.__xnew__"


def test_declared_assumptions_leave_out_what_follows():
    declared = internals.declared_assumptions(sympy.Symbol("x", positive=True))
    assert declared.keys() - {"commutative"} == {"positive"}, "SymPy has changed _assumptions_orig"


def test_substitution_reaches_inside():
    x, y = sympy.symbols("x y")
    assert internals.substituted(sympy.sin(x) + 1, x, y) == sympy.sin(y) + 1, "_subs has changed"


def test_classes_still_sort_formulas():
    x = sympy.Symbol("x")
    assert isinstance(sympy.Function("f")(x), internals.AppliedUndef)
    assert isinstance(sympy.Max(x, 1), internals.Application)
    assert isinstance(x > 0, internals.Boolean)
    assert isinstance(sympy.true, internals.BooleanAtom)
    assert isinstance((x > 0) | (x < -1), internals.BooleanFunction)
    assert internals.Str("a b").name == "a b" and not internals.Str("a").free_symbols


def test_strong_components_come_after_those_they_lead_to():
    assert internals.strongly_connected_components(([1, 2], [(1, 2)])) == [[2], [1]]
